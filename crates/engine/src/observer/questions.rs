//! Puts a template's questions to Azure. When each may be asked is the survey's concern.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tendon_arm::{Json, Known, ResourceId, Scope, ScopeKind};
use tendon_diagnostics::SourceFile;
use tendon_expand::{Answer, Read};
use tendon_plan::{Meaning, Observation, Problem, Reason};
use tendon_ports::{Arm, ArmError, Backoff, Failure};
use tokio::sync::OnceCell;

use super::{Observer, is_local};

pub(crate) const GROUPS_VERSION: &str = "2021-04-01";
const MANAGEMENT_GROUPS_VERSION: &str = "2023-04-01";

/// Azure's answers, so that a question asked many times costs one request. Any write outdates them.
#[derive(Default)]
pub(super) struct Answers {
    by_question: RefCell<BTreeMap<Read, Rc<OnceCell<Answer>>>>,
    has_written: Cell<bool>,
    has_asked_for_caller: Cell<bool>,
}

/// The reply to a GET of a group, or null where there is none to be had.
async fn read_group(arm: &dyn Arm, scope: &Scope) -> Result<Json, ArmError> {
    let version = match scope.kind() {
        ScopeKind::ResourceGroup => GROUPS_VERSION,
        ScopeKind::ManagementGroup => MANAGEMENT_GROUPS_VERSION,
        ScopeKind::Subscription | ScopeKind::Tenant => return Ok(Json::Null),
    };
    Ok(arm.get(scope.id(), version).await?.unwrap_or_default())
}

/// `scope` as a plan spells it.
pub(crate) async fn spelled(arm: &dyn Arm, scope: &Scope) -> Result<Scope, ArmError> {
    match read_group(arm, scope).await {
        Err(error) if !is_local(&error) => Err(error),
        reply => Ok(scope.spelled_by(&reply.unwrap_or_default()).unwrap_or_else(|| scope.normalized())),
    }
}

impl Observer<'_> {
    /// A write has been sent, however it ended.
    pub fn outdate_answers(&self) {
        self.answers.has_written.set(true);
        self.answers.by_question.borrow_mut().clear();
    }

    /// Reads who runs tendon from its token, once.
    pub async fn find_caller(&self) {
        if !self.answers.has_asked_for_caller.replace(true) {
            let claims = self.context.arm.claims().await.unwrap_or_default();
            self.observed.borrow_mut().caller = claims["oid"].as_str().map(str::to_owned);
        }
    }

    pub async fn ask(&self, read: &Read) -> Result<Answer, ArmError> {
        let answer = match self.already_seen(read) {
            Some(answer) => answer,
            None => {
                let cell = Rc::clone(self.answers.by_question.borrow_mut().entry(read.clone()).or_default());
                cell.get_or_try_init(|| self.answer(read)).await?.clone()
            }
        };
        if let Answer::Whole(json) = &answer {
            match read {
                Read::Resource { id, .. } => self.context.secrets_mut().learn_body(id, json),
                Read::Action { .. } => self.context.settings.known_secrets.learn_value(json),
                Read::Path { .. }
                | Read::Link { .. }
                | Read::Claims
                | Read::Tenant
                | Read::Spelling(_)
                | Read::Secret(_) => {}
            }
        }
        Ok(answer)
    }

    fn already_seen(&self, read: &Read) -> Option<Answer> {
        let Read::Resource { id, api_version } = read else { return None };
        match self.observed().resources.get(&self.or_kept_holder(id))? {
            Observation::Present { body, api_version: seen }
                if seen.eq_ignore_ascii_case(api_version) && body.is_object() =>
            {
                Some(Answer::Whole(Arc::clone(body)))
            }
            Observation::Absent if !self.answers.has_written.get() => Some(Answer::Absent),
            _ => None,
        }
    }

    fn or_kept_holder(&self, id: &ResourceId) -> ResourceId {
        self.observed().stand_ins.get(id).unwrap_or(id).clone()
    }

    async fn answer(&self, read: &Read) -> Result<Answer, ArmError> {
        match self.request(read).await {
            Ok(Some(json)) => {
                self.keep(&json)?;
                Ok(Answer::Whole(Arc::new(json)))
            }
            Ok(None) => Ok(Answer::Absent),
            Err(error)
                if is_local(&error) || matches!(read, Read::Link { .. } | Read::Claims | Read::Tenant) =>
            {
                Ok(Answer::Unreadable(self.context.describe(&error)))
            }
            Err(error) => Err(error),
        }
    }

    async fn request(&self, read: &Read) -> Result<Option<Json>, ArmError> {
        let arm = self.context.arm;
        let reply = match read {
            Read::Secret(secret) => return self.secret_version(secret).await,
            Read::Resource { id, api_version } => {
                return self.get_expected(&self.or_kept_holder(id), api_version).await;
            }
            Read::Action { id, action, api_version, body } => {
                let body =
                    body.as_deref().and_then(|body| serde_json::from_str(body).ok()).map(Known::literal);
                arm.post(&format!("{}/{action}", id.prefix()), api_version, body.as_ref()).await?
            }
            Read::Path { path, api_version, filter, list } => {
                let query: Vec<_> = filter.iter().map(|filter| ("$filter", filter.as_str())).collect();
                if *list {
                    self.list_inherited(path, api_version, &query).await?.into()
                } else {
                    arm.read(path, api_version, &query).await?
                }
            }
            Read::Spelling(scope) => self.read_spelling(scope).await?,
            Read::Link { url } => {
                let name = url.split('?').next().unwrap_or_default();
                let file = SourceFile::decode(name, &arm.download(url).await?);
                file.map_err(|why| ArmError::new(Failure::Refused, "", why.to_string()))?.text().into()
            }
            Read::Claims => self.deployer().await?,
            Read::Tenant => {
                let scope = self.journal.state().stack.scope.clone();
                arm.tenant(Some(&scope)).await?.into()
            }
        };
        Ok(Some(reply))
    }

    /// A group that is yet to be created will have the role definitions of its subscription.
    async fn list_inherited(
        &self,
        path: &str,
        api_version: &str,
        query: &[(&str, &str)],
    ) -> Result<Vec<Json>, ArmError> {
        let listed = self.context.arm.list(path, api_version, query).await;
        if let Err(error) = &listed
            && self.context.means(error, Meaning::NoSuchGroup)
            && let Some((subscription, in_subscription)) = path.split_once("/resourceGroups/")
            && let Some((_, in_group)) = in_subscription.split_once('/')
        {
            return self.context.arm.list(&format!("{subscription}/{in_group}"), api_version, query).await;
        }
        listed
    }

    /// A GET that allows for a lagging replica where the resource is known to be there.
    pub(super) async fn get_expected(
        &self,
        id: &ResourceId,
        api_version: &str,
    ) -> Result<Option<Json>, ArmError> {
        let mut backoff = Backoff::new(Duration::from_secs(1));
        for _ in 0..4 {
            let found = self.context.arm.get(id, api_version).await?;
            if found.is_some() || self.observed().body(id).is_none() {
                return Ok(found);
            }
            backoff.wait(format!("a read to show `{id}`")).await;
        }
        self.context.arm.get(id, api_version).await
    }

    async fn read_spelling(&self, scope: &Scope) -> Result<Json, ArmError> {
        if let Some(body) = self.observed().body(scope.id()) {
            return Ok(Json::clone(body));
        }
        let error = match read_group(self.context.arm, scope).await {
            Err(error) if is_local(&error) => error,
            reply => return reply,
        };
        // A management group that is yet to be created may be refused too.
        if error.status == Some(403) && scope.kind() == ScopeKind::ResourceGroup {
            let answer = self.context.describe(&error);
            self.warn(Problem::about(scope.id(), Reason::SpellingUnknown { answer }));
        }
        Ok(Json::Null)
    }

    /// The caller's claims. ARM has no request that names the caller, so only the token can.
    async fn deployer(&self) -> Result<Json, ArmError> {
        let claims = self.context.arm.claims().await?;
        if claims["oid"].is_string() && claims["tid"].is_string() {
            return Ok(claims);
        }
        let message = "the access token does not say whose it is; in place of `deployer()`, take the \
                       object id as a parameter";
        Err(ArmError::new(Failure::Refused, "OpaqueToken", message))
    }
}
