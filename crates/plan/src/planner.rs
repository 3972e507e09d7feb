//! The passes of the planner, in order. Each reads the results before it and gives one of its own.

use tendon_arm::ResourceId;

use crate::fate::Fates;
use crate::findings::Findings;
use crate::fingerprint::{fingerprint, with_drops, with_grants};
use crate::inventory::Inventory;
use crate::obstacles::{Locks, Obstacles};
use crate::order::{Dropped, Order};
use crate::swaps::Swaps;
use crate::work::Work;
use crate::{
    Driver, Input, Listing, Output, Plan, Verdicts, changes, checks, consent, grants, impact, lower, parts,
};

pub struct Planned {
    pub plan: Plan,
    /// Desired resources to skip, each with the holder that does its job. If any, plan again.
    pub stand_ins: Vec<(ResourceId, ResourceId)>,
    /// The stack's children that leave their parent's list to stand alone. Once the parent is written,
    /// only a record of their own shows whose they are.
    pub moved_out: Vec<ResourceId>,
    /// The constraints that contradict stronger ones.
    pub dropped: Vec<Dropped>,
}

/// All that the passes have decided. The changes describe it, and each driver lowers it.
pub(crate) struct Decided<'a> {
    pub inventory: &'a Inventory<'a>,
    pub fates: &'a Fates,
    pub swaps: &'a Swaps<'a>,
    pub locks: &'a Locks,
    pub work: &'a Work,
}

/// An `Err` has the list calls that must be made first.
pub fn plan(input: Input<'_>, verdicts: &Verdicts) -> Result<Planned, Vec<Listing>> {
    let mut findings = Findings::default();
    let inventory = Inventory::of(input, verdicts);
    let fates = Fates::decide(&inventory, &mut findings);
    checks::writes(&inventory, &mut findings);
    let obstacles = Obstacles::find(&inventory, &fates, &mut findings);
    let swaps = Swaps::form(&inventory, &fates, obstacles, &mut findings);
    checks::deletes(&inventory, &fates, &swaps, &mut findings);
    grants::ask_for_lists(input, &fates, &swaps, &mut findings);
    let locks = Locks::find(&inventory, &fates, &swaps, &mut findings);
    // What follows is most of the work, and seldom wants a list.
    findings.require_lists()?;
    let work = Work::of(&inventory, &fates, &swaps, &locks);
    let decided = Decided { inventory: &inventory, fates: &fates, swaps: &swaps, locks: &locks, work: &work };
    let order = Order::solve(&decided, &mut findings);

    let mut changes = changes::describe(&decided, &findings);
    consent::mark_losses(input, &mut changes);
    let mut consents = consent::needed(input, None, &changes, &findings);
    checks::stacks(&decided, &changes, &mut findings);
    checks::files(&decided, &changes, &mut findings);
    checks::patterns(input, &changes, &mut findings);
    let mut fingerprint = fingerprint(&inventory, &changes);
    let outputs = Output::of(input.graph, input.secrets);
    let steps = match input.driver {
        Driver::Direct => lower::direct(&work, &order),
        Driver::Stack(stack) => {
            fingerprint = input.secrets.digest(&serde_json::json!([fingerprint, stack.settings]));
            let steps = lower::stack(stack, &decided, &order, &outputs, &mut changes, &mut findings);
            fingerprint = with_drops(input, fingerprint, &changes);
            steps
        }
    };
    grants::show(&decided, &mut changes, &mut findings);
    fingerprint = with_grants(input, fingerprint, &changes);
    findings.require_lists()?;

    let impact = impact::of_plan(&decided, &changes);
    let parts = parts::of(&inventory, &changes, &impact, &fingerprint, &findings);
    if parts.is_empty() {
        consents.extend(consent::gates(input.options, &Vec::from_iter(&impact)));
    }
    consents.extend(parts.iter().flat_map(|part| part.consents.clone()));
    let plan = Plan {
        stack: input.state.stack.clone(),
        serial: input.state.serial,
        fingerprint,
        new_group: None,
        changes,
        impact,
        steps,
        outputs,
        existing: inventory.own_among(input.existing),
        consents,
        refusals: findings.refusals(&inventory),
        warnings: findings.warnings(&inventory),
        is_new: false,
        parts,
    };
    Ok(Planned {
        plan,
        stand_ins: findings.stand_ins.into_iter().collect(),
        moved_out: inventory.moved_out(),
        dropped: order.dropped,
    })
}
