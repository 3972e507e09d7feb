//! Writes that cannot be judged, are not the stack's to make, or that Azure may refuse.

use std::collections::HashSet;
use std::sync::Arc;

use tendon_arm::{Json, ResourceId, same_name};
use tendon_expand::{Desired, Inner, NodeKind};

use crate::body::{Body, Spelling, Tree, references};
use crate::findings::Findings;
use crate::frozen::doubtful_changes;
use crate::inventory::{Declared, Inventory, Owner};
use crate::reason::{Note, Reason};
use crate::{File, FileRole, Input, Listing, OnConflict, Purpose, Verdict};

pub(crate) fn writes(inventory: &Inventory<'_>, findings: &mut Findings) {
    let input = inventory.input;
    for (child, entity) in inventory.iter() {
        if let Some(write) = entity.dropped_by
            && (input.is_protected(child) || input.is_retained(child))
        {
            findings.refuse(inventory.id_of(write), Reason::DropsGuardedChild { child: child.clone() });
        }
    }
    for (node, desired, body) in inventory.writes() {
        let id = &desired.id;
        for Inner { desired, .. } in desired.inner() {
            check_inner(inventory, desired, findings);
        }
        match (inventory.verdicts.get(node), inventory.get(id).owner) {
            (Some(Verdict::Unreadable(answer)), _) => {
                findings.refuse(id, Reason::Unreadable { answer: answer.clone() })
            }
            (_, Owner::Stack(_))
                if input.options_of(id).on_conflict == OnConflict::Keep && input.holds(id, body) =>
            {
                findings.stand_ins.insert(id.clone(), id.clone());
            }
            (_, Owner::Stack(stack)) => {
                findings.refuse(id, Reason::OwnedByOtherStack { stack: stack.to_owned() })
            }
            (Some(Verdict::Create(_)), _) => {
                check_parent(inventory, node, findings);
                check_soft_deleted(input, desired, body, findings);
            }
            (Some(Verdict::Adopt | Verdict::Update { .. }), _) if !inventory.verdicts.is_matching(node) => {
                let paths = input.unreadable_ignored(desired, body);
                if !paths.is_empty() {
                    findings.refuse(id, Reason::IgnoredUnreadable { paths });
                }
                let grants = input.left_granted(id, body);
                if !grants.is_empty() {
                    findings.warn(id, Reason::StaysGranted { grants });
                }
                let paths = doubtful_changes(input, id, &input.watched(id, body.clone()));
                if !paths.is_empty() {
                    findings.warn(id, Reason::MayBeFrozen { paths });
                }
            }
            _ => {}
        }
    }
    // A push is several jobs, and any of them may declare it.
    if input.options.purpose == Purpose::Apply && !inventory.verdicts.has_deferred() {
        name_something(inventory, findings);
    }
}

/// A resource of a submitted module that is to run. Azure's engine carries no value along.
fn check_inner(inventory: &Inventory<'_>, desired: &Desired, findings: &mut Findings) {
    let (input, id) = (inventory.input, &desired.id);
    if let Owner::Stack(stack) = inventory.get(id).owner {
        findings.refuse(id, Reason::OwnedByOtherStack { stack: stack.to_owned() });
    }
    let is_overwritten = !desired.options.only_if_not_exists && !input.is_redeployed(desired);
    // The stack driver holds all that its deployment writes to this.
    if is_overwritten && !input.is_by_stack() && input.options_of(id).ignored(id).next().is_some() {
        let losses = input.losses(id, &input.secrets.seal(&desired.body));
        let paths: Vec<String> =
            losses.into_iter().filter(|it| it.is_ignored).map(|it| it.diff.path).collect();
        if !paths.is_empty() {
            findings.refuse(id, Reason::ModuleDropsIgnored { paths });
        }
    }
}

/// Identity `worker` was deleted, and is now only `existing`. No credential can be made in it.
///
/// That is sure only of what the stack once wrote, and only if no write comes first: an API's import makes its operations.
fn check_parent(inventory: &Inventory<'_>, node: usize, findings: &mut Findings) {
    let (input, id) = (inventory.input, inventory.id_of(node));
    let Some(parent) = id.ancestors().filter(|it| input.observed.is_absent(it)).last() else { return };
    let entity = inventory.get(&parent);
    if input.record(&parent).is_none() || entity.declared != Declared::No || input.rules(&parent).container {
        return;
    }
    let is_writer =
        |(role, file): &(FileRole, Arc<File>)| *role == FileRole::Earlier || !file.unresolved.is_empty();
    let may_come = entity.declared_by.is_some()
        || inventory.may_be_kept(&parent)
        || input.outsiders.files.iter().any(is_writer)
        || !input.outsiders.peers.declared.is_empty()
        || follows_write(inventory, node);
    if !may_come {
        findings.refuse(id, Reason::ParentMissing { parent });
    }
}

fn follows_write(inventory: &Inventory<'_>, node: usize) -> bool {
    let nodes = &inventory.input.graph.nodes;
    let (mut open, mut seen) = (nodes[node].depends_on.clone(), HashSet::new());
    while let Some(earlier) = open.pop() {
        if inventory.verdicts.is_pending(earlier) || matches!(nodes[earlier].kind, NodeKind::Deferred(_)) {
            return true;
        }
        open.extend(nodes[earlier].depends_on.iter().filter(|&&it| seen.insert(it)));
    }
    false
}

/// `--recreate` and `--redeploy` that would do nothing.
fn name_something(inventory: &Inventory<'_>, findings: &mut Findings) {
    let input = inventory.input;
    for id in input.options.recreate.iter().filter(|id| !inventory.verdicts.declares(id)) {
        findings.refuse(id, Reason::NothingToRecreate);
    }
    for pattern in &input.options.redeploy {
        if !input.graph.resources().any(|desired| pattern.matches(&desired.id)) {
            findings.add_warning(Reason::NothingToRedeploy { pattern: pattern.as_str().to_owned() }.into());
        }
    }
}

/// Under the same id it is recovered. Otherwise it is no refusal: reports differ on what a plain PUT does.
fn check_soft_deleted(input: Input<'_>, desired: &Desired, body: &Body, findings: &mut Findings) {
    let (id, rules) = (&desired.id, input.rules(&desired.id));
    let (Some(list), Some(subscription)) = (&rules.deleted_list, id.subscription()) else { return };
    let recovers = rules.recover.iter().all(|(name, value)| {
        let given = body.member("properties").and_then(|properties| properties.member(name));
        given.is_some_and(|given| Spelling::AnyCase.same(given, value))
    });
    if recovers {
        return;
    }
    let path = format!("/subscriptions/{subscription}/providers/{list}");
    let listing = Listing { path, api_version: desired.api_version.clone(), filter: None };
    // Whoever may deploy to one group often may not list the subscription. That costs only foresight.
    let deleted = findings.list(input.observed, listing).unwrap_or_default();
    let mut namesakes = deleted.iter().filter(|(deleted, _)| same_name(deleted.name(), id.name())).peekable();
    if namesakes.peek().is_none() {
        return;
    }
    // Azure's engine sends the body as it is declared.
    if !input.is_by_stack() && namesakes.any(|(_, deleted)| was_here(deleted, id, body)) {
        findings.note(id, Note::Recovered);
    } else {
        let recover = rules.recover.iter().map(|(name, value)| (name.clone(), value.to_string())).collect();
        findings.warn(id, Reason::SoftDeletedName { recover });
    }
}

/// Whether an entry of a list of deleted resources stood under `id`, in the region that `body` asks for.
fn was_here(deleted: &Json, id: &ResourceId, body: &Body) -> bool {
    // Cognitive Services give no former id, and have the group in the entry's own.
    let group = format!("/resourcegroups/{}/", id.resource_group().unwrap_or_default().to_lowercase());
    let is_in_group = deleted["id"].as_str().is_some_and(|it| it.to_lowercase().contains(&group));
    let region = |text: &str| text.replace(' ', "").to_lowercase();
    let was = deleted["location"].as_str().or(deleted.property("location")).map(region);
    (is_in_group || references(deleted).contains(id))
        && was.is_none_or(|was| body.member("location").and_then(Tree::as_str).map(region) == Some(was))
}
