//! Deny settings, and whether they would stop tendon's own requests.

use serde::Serialize;
use tendon_arm::{Json, ResourceId};
use tendon_plan::{Operation, Plan, Problem, StepKind};
use wildmatch::WildMatch;

use super::stack::LiveStack;
use super::{DenyMode, Native};
use crate::survey::Round;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Deny {
    mode: DenyMode,
    excluded_principals: Vec<String>,
    excluded_actions: Vec<String>,
    apply_to_child_scopes: bool,
}

fn texts(list: &Json) -> Vec<String> {
    list.as_array().into_iter().flatten().filter_map(Json::as_str).map(str::to_owned).collect()
}

impl Deny {
    pub fn of(live: &LiveStack) -> Self {
        let settings = live.property("denySettings");
        Self {
            mode: match settings["mode"].as_str().unwrap_or("none").to_ascii_lowercase().as_str() {
                "none" => DenyMode::None,
                "denydelete" => DenyMode::DenyDelete,
                // A mode that is not known is taken for the strictest, so that it is never lifted.
                _ => DenyMode::DenyWriteAndDelete,
            },
            excluded_principals: texts(&settings["excludedPrincipals"]),
            excluded_actions: texts(&settings["excludedActions"]),
            apply_to_child_scopes: settings["applyToChildScopes"] == true,
        }
    }

    /// `caller` is the principal and its groups.
    fn stops(&self, caller: &[String], operation: &Operation) -> bool {
        let verb = match (operation, self.mode) {
            (Operation::Delete { id }, _) if id.is_type(tendon_plan::LOCKS) => return false,
            (Operation::Delete { .. }, DenyMode::DenyDelete | DenyMode::DenyWriteAndDelete) => "delete",
            (Operation::Park { .. }, DenyMode::DenyWriteAndDelete) => "write",
            _ => return false,
        };
        let action = format!("{}/{verb}", operation.id().resource_type());
        !self.excluded_principals.iter().any(|it| caller.iter().any(|own| own.eq_ignore_ascii_case(it)))
            && !self.excluded_actions.iter().any(|it| WildMatch::new_case_insensitive(it).matches(&action))
    }
}

impl Native<'_> {
    /// The deny settings that the stack is to have.
    pub(super) fn deny(&self) -> Deny {
        let (present, asked) =
            (self.live.as_ref().map(Deny::of).unwrap_or_default(), self.settings.stack.clone());
        Deny {
            mode: asked.deny_mode.unwrap_or(present.mode),
            excluded_principals: asked.excluded_principals.unwrap_or(present.excluded_principals),
            excluded_actions: asked.excluded_actions.unwrap_or(present.excluded_actions),
            apply_to_child_scopes: asked.apply_to_child_scopes.unwrap_or(present.apply_to_child_scopes),
        }
    }

    /// Holders meet the present settings. A pruned resource is detached by then, and meets the new ones
    /// only through a parent that stays.
    pub(super) async fn check_deny_settings(&self, round: &Round, plan: &mut Plan) {
        let (present, next) = (self.live.as_ref().map(Deny::of).unwrap_or_default(), self.deny());
        if present.mode == DenyMode::None && next.mode == DenyMode::None {
            return;
        }
        let claims = self.engine.arm.claims().await.unwrap_or_default();
        let principal = claims["oid"].as_str();
        let caller: Vec<String> =
            principal.map(str::to_owned).into_iter().chain(texts(&claims["groups"])).collect();
        let is_guarded = |entry: &Json| {
            entry["denyStatus"].as_str().is_none_or(|it| it.to_lowercase().starts_with("deny"))
        };
        let managed = self.live.iter().flat_map(|live| live.entries("resources"));
        let guarded: Vec<ResourceId> =
            managed.filter(|(_, entry)| is_guarded(entry)).map(|(id, _)| id).collect();

        let operations =
            plan.steps.iter().flat_map(|step| step.operations.iter().map(move |it| (step.kind, it)));
        let stopped = operations.filter(|(kind, operation)| {
            let id = operation.id();
            let under = |deny: &Deny, holds: &dyn Fn(&ResourceId) -> bool| {
                deny.apply_to_child_scopes && id.ancestors().any(|it| holds(&it))
            };
            match kind {
                StepKind::Swap => {
                    (guarded.contains(id) || under(&present, &|it| guarded.contains(it)))
                        && present.stops(&caller, operation)
                }
                _ => under(&next, &|it| round.verdicts.declares(it)) && next.stops(&caller, operation),
            }
        });
        let problems: Vec<Problem> = stopped
            .map(|(kind, operation)| {
                let (id, who) = (operation.id(), principal.unwrap_or("YOUR_OBJECT_ID"));
                let when = if kind == StepKind::Swap { "first apply the stack's present template" } else { "apply" };
                Problem::about(id, format!("the stack's deny settings would stop tendon from moving `{}` out of the way", id.name()))
                    .note(format!("they bind whoever deploys too, and Azure would answer DenyAssignmentAuthorizationFailed for {id}"))
                    .help(format!("{when} with `--deny-settings-excluded-principals {who}`"))
            })
            .collect();
        // With a token that does not tell who the caller is, an exclusion may or may not be theirs.
        let may_be_excluded = principal.is_none()
            && !(present.excluded_principals.is_empty() && next.excluded_principals.is_empty());
        if may_be_excluded { &mut plan.warnings } else { &mut plan.refusals }.extend(problems);
    }
}
