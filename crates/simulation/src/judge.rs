//! The properties. They go by what the sandbox holds and logged, and by the estates: never by a plan.

use std::collections::BTreeSet;

use tendon_arm::{Json, ResourceId};
use tendon_engine::Status;
use tendon_plan::{OBJECTION, OnConflict};
use tendon_sandbox::LogEntry;

use crate::estate::{Estate, KEY, PRINCIPAL, SECRET, SECRET_MARK, id};
use crate::template::fill;
use crate::world::{Live, Run, World, short};

/// The property that is broken, and by what.
pub(crate) type Verdict = Result<(), (&'static str, String)>;

pub(crate) fn require(property: &'static str, culprit: Option<impl ToString>) -> Verdict {
    culprit.map_or(Ok(()), |culprit| Err((property, short(&culprit.to_string()))))
}

/// What the estate asks for, with the runtime values that `live` gives.
fn wanted(estate: &Estate, live: &Live) -> Live {
    let identity = estate.identity.and_then(|item| live.get(&id(&estate.items[item].path)));
    let principal = identity.and_then(|body| body["properties"]["principalId"].as_str()).unwrap_or(PRINCIPAL);
    let items = estate.items.iter().map(|item| {
        let mut body = item.body.clone();
        fill(&mut body, PRINCIPAL, principal);
        fill(&mut body, SECRET, &estate.secret);
        (id(&item.path.replace(PRINCIPAL, principal)), body)
    });
    items.collect()
}

/// The jobs that a resource does, and that no other can do at the same time.
fn keys(id: &ResourceId, body: &Json) -> Vec<String> {
    let text = |value: &Json| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let properties = &body["properties"];
    let keys = match id.collection().rsplit('/').next().unwrap_or_default() {
        "roleAssignments" => {
            let role = text(&properties["roleDefinitionId"]);
            vec![format!(
                "{} {}",
                text(&properties["principalId"]),
                role.rsplit('/').next().unwrap_or_default()
            )]
        }
        "diagnosticSettings" => {
            let logs =
                properties["logs"].as_array().into_iter().flatten().filter(|log| log["enabled"] == true);
            let categories = logs.flat_map(|log| {
                log["category"].as_str().map_or(vec!["Read", "Write", "Delete"], |it| vec![it])
            });
            categories.map(|category| format!("{} {category}", text(&properties["workspaceId"]))).collect()
        }
        "federatedIdentityCredentials" => vec![text(&properties["subject"])],
        "securityRules" => vec![text(&properties["priority"])],
        "subnets" => vec![text(&properties["addressPrefix"])],
        "extensions" => vec![text(&properties["type"])],
        _ => Vec::new(),
    };
    keys.into_iter().map(|key| format!("{} {key}", id.collection()).to_lowercase()).collect()
}

fn all_keys(live: &Live) -> BTreeSet<String> {
    live.iter().flat_map(|(id, body)| keys(id, body)).collect()
}

/// Whether `live` has every value of `wanted` that Azure gives back.
fn agrees(wanted: &Json, live: &Json) -> bool {
    match wanted {
        Json::Object(members) => {
            members.iter().all(|(name, member)| name == "protectedSettings" || agrees(member, &live[name]))
        }
        Json::Array(items) => {
            items.iter().all(|item| live.as_array().into_iter().flatten().any(|it| agrees(item, it)))
        }
        Json::String(text) => {
            let fold = |text: &str| text.to_lowercase().replace(' ', "");
            live.as_str().is_some_and(|live| text == KEY || fold(live).ends_with(&fold(text)))
        }
        _ => wanted == live,
    }
}

/// The resources that these writes may have deleted.
fn deleted(writes: &[LogEntry]) -> Vec<ResourceId> {
    let deletes = writes.iter().filter(|write| write.method == "DELETE" && matches!(write.status, 200 | 202));
    deletes.filter_map(|write| write.path.parse().ok()).collect()
}

fn holds_data(id: &ResourceId) -> bool {
    ["storageAccounts", "userAssignedIdentities", "virtualNetworks"]
        .iter()
        .any(|kind| id.collection().ends_with(kind))
}

impl World<'_> {
    /// What must hold after any run, however it ended. `before` is what Azure held when it began.
    pub fn judge_run(&self, run: &Run, before: &Live, estate: Option<&Estate>) -> Verdict {
        let shown =
            run.outcome().map(|outcome| serde_json::to_string(outcome).expect("it has only string keys"));
        let told = shown
            .into_iter()
            .chain(run.result.iter().flat_map(|it| it.as_ref().err()).map(ToString::to_string));
        let told: String = told.collect();
        require("the auditor accepts every plan", told.contains(OBJECTION).then_some("see the last run"))?;
        let stored = String::from_utf8_lossy(&self.store.bytes()).into_owned();
        let secrets = || self.keys.iter().map(String::as_str).chain([SECRET_MARK]);
        require("no secret is stored", secrets().find(|secret| stored.contains(secret)))?;
        require("no secret is shown", secrets().find(|secret| told.contains(secret)))?;
        let is_stand_in = |body: &Json| {
            ["secret:hmac", "(secret)", "\\u0000"].iter().any(|it| body.to_string().contains(it))
        };
        require(
            "no placeholder is sent",
            run.writes.iter().find(|write| write.body.as_ref().is_some_and(is_stand_in)),
        )?;
        self.judge_foreign(run)?;
        self.judge_deletes(run, before, estate)
    }

    fn judge_foreign(&self, run: &Run) -> Verdict {
        let is_given_up = |id: &ResourceId, body: &Json| {
            self.scenario.options.on_conflict == OnConflict::Replace && !keys(id, body).is_empty()
        };
        let mut kept = self.foreign.iter().filter(|(id, body)| !is_given_up(id, body));
        let touched = kept.find(|(id, body)| {
            let is_same = run.live.get(id).is_some_and(|live| live["properties"] == body["properties"]);
            !is_same || run.writes.iter().any(|write| write.path.eq_ignore_ascii_case(id.as_str()))
        });
        require("nothing foreign is touched", touched.map(|(id, _)| id))
    }

    fn judge_deletes(&self, run: &Run, before: &Live, estate: Option<&Estate>) -> Verdict {
        let options = &self.scenario.options;
        let first = wanted(&self.scenario.old, before);
        let declared = estate.map(|estate| wanted(estate, before)).unwrap_or_default();
        let deleted = deleted(&run.writes);
        // An undo may delete what its own run made, so only what the first run made counts.
        let settled = before.keys().filter(|id| {
            first.contains_key(id)
                && self.scenario.vanished.as_ref().is_none_or(|it| it != *id && !id.is_within(it))
        });
        for id in settled.filter(|id| deleted.contains(id) || !run.live.contains_key(id)) {
            let is_inline = || {
                self.scenario
                    .old
                    .items
                    .iter()
                    .any(|item| item.is_inline && crate::estate::id(&item.path) == *id)
            };
            let is_guarded = (options.protects(id) || options.retains(id)) && !is_inline();
            require("what is protected or retained stays", is_guarded.then_some(id))?;
            let stays = declared.contains_key(id) && wanted(&self.scenario.new, before).contains_key(id);
            require(
                "no data is lost without consent",
                (stays && holds_data(id) && !options.replace.contains(id)).then_some(id),
            )?;
            // Azure's own engine drops the rules when it writes their group, and then writes them again.
            let is_rule = !self.scenario.is_native
                && id.collection().ends_with("securityRules")
                && !deleted.iter().any(|it| id.is_within(it));
            require(
                "a declared security rule is never lifted",
                (stays && is_rule && !self.has_replaced(id)).then_some(id),
            )?;
        }
        Ok(())
    }

    /// Whether an estate moves the parent of `id` to another region, which takes its children.
    fn has_replaced(&self, id: &ResourceId) -> bool {
        let scenario = self.scenario;
        let region = |estate| {
            id.parent()
                .and_then(|parent| Some(wanted(estate, &Live::new()).get(&parent)?["location"].clone()))
        };
        region(&scenario.old) != region(&scenario.new) || region(&scenario.old) != region(&scenario.last)
    }

    /// Each resource that went to make room for the new estate is back, or what wanted its place is there.
    pub fn judge_swaps(&self, before: &Live, writes: &[LogEntry], live: &Live) -> Verdict {
        let (wanted, deleted) = (wanted(&self.scenario.new, live), deleted(writes));
        let (needed, held) = (all_keys(&wanted), all_keys(live));
        let gone = before.iter().filter(|(id, _)| deleted.contains(id) && !live.contains_key(id));
        // Children follow a replaced parent in steps of their own.
        for (id, body) in gone.filter(|(id, _)| !deleted.iter().any(|outer| id.is_within(outer))) {
            let lapsed = keys(id, body).into_iter().find(|key| needed.contains(key) && !held.contains(key));
            let missing = wanted.contains_key(id).then(|| id.to_string());
            require("every swap has its old or its new side", missing.or(lapsed))?;
        }
        Ok(())
    }

    /// Azure refuses no write of a calm run for good. `before` is what it held when the run began.
    pub fn judge_refusals(&self, run: &Run, before: &Live, is_refused_now: bool) -> Verdict {
        let is_final = |write: &&LogEntry| {
            let mut same_path = run.writes.iter().filter(|other| other.path == write.path);
            let is_first = same_path.clone().next().is_some_and(|first| first.method == write.method);
            // A DELETE is sent even for what looks gone. Its refusal means nothing if that is so.
            let lacks = |live: &Live| !live.keys().any(|id| id.as_str() == write.path);
            let is_gone = write.method == "DELETE" && (lacks(&run.live) || (is_first && lacks(before)));
            !is_gone
                && same_path.rfind(|other| other.method == write.method).is_some_and(LogEntry::is_refused)
        };
        // A deployment stack has no rounds: what its deployment brings to light, only the next plan refuses.
        let is_learned_late = |write: &LogEntry| write.inner && run.has_deferred();
        // No list call shows a foreign setting that has outlived its target, until the target is back.
        let is_haunted = |write: &LogEntry| {
            let mut orphans = self.foreign.keys().filter(|id| {
                id.collection().ends_with("diagnosticSettings") && !before.contains_key(&id.scope())
            });
            orphans.any(|id| write.path.to_lowercase().starts_with(&id.collection().to_lowercase()))
        };
        // Under a lock that stays, the undo of an open swap cannot take a write back. The run says so.
        let is_locked_in =
            run.outcome().is_some_and(|it| it.left.iter().any(|left| left.message.contains("ScopeLocked")));
        let planned = run.writes[if is_locked_in { run.recovery().0 } else { 0 }..].iter();
        let refused = planned
            .filter(|write| !(is_refused_now && (is_learned_late(write) || is_haunted(write))))
            .find(is_final);
        require("Azure refuses nothing that the plan could foresee", refused)
    }

    /// A rollback that reports nothing left has left nothing.
    pub fn judge_rollback(&self, run: &Run, before: &Live) -> Verdict {
        if !run.outcome().is_some_and(|it| it.status == Status::RolledBack && it.left.is_empty()) {
            return Ok(());
        }
        // A lagging replica still shows what someone has just deleted, and an undo then puts that back.
        let is_stale = |id: &ResourceId| {
            self.scenario.vanished.as_ref() == Some(id) && !self.scenario.latency.replication.is_zero()
        };
        let essence = |live: &Live| -> BTreeSet<String> {
            live.iter()
                .filter(|(id, _)| !is_stale(id))
                .map(|(id, body)| format!("{} {} {:?}", id.key(), body["tags"], keys(id, body)))
                .collect()
        };
        require(
            "a rollback restores what was there",
            essence(before).symmetric_difference(&essence(&run.live)).next(),
        )
    }

    /// Azure holds the estate, and nothing else that the stack made and was not told to leave.
    pub fn judge_result(&self, estate: Option<&Estate>, live: &Live) -> Verdict {
        let options = &self.scenario.options;
        let wanted = estate.map(|estate| wanted(estate, live)).unwrap_or_default();
        let releases = self.scenario.releases();
        let held = all_keys(live);
        let is_kept_instead = |id, body| {
            let keys = keys(id, body);
            options.on_conflict == OnConflict::Keep
                && !keys.is_empty()
                && keys.iter().all(|key| held.contains(key))
                && (releases || !self.scenario.foreign.is_empty())
        };
        let lost = wanted
            .iter()
            .find(|(id, body)| live.get(id).map_or(!is_kept_instead(id, body), |live| !agrees(body, live)));
        require("all that is declared is there, as declared", lost.map(|(id, _)| id))?;
        let leaked =
            live.keys().find(|id| !releases && !wanted.contains_key(id) && !self.foreign.contains_key(id));
        require("nothing is leaked", leaked)
    }
}
