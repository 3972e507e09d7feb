//! Both sides of a range, compiled and compared: all that is settled before the planner is asked.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use futures::StreamExt;
use tendon_arm::ResourceId;
use tendon_diagnostics::Diagnostic;
use tendon_plan::{ActionOnUnmanage, Exemption, File, Leaver, Options, Problem, Reason, Stack, State, Wave};

use super::exemptions::{self, Comparison, Departure};
use super::head::{self, Unchanged};
use super::side::{Loader, Side};
use super::stages::OldStack;
use super::unit::Unit;
use super::{Errors, checks, listed, mirrors, past};
use crate::changes::{Changes, FileChange, Ledger};
use crate::git::Repository;
use crate::path;

pub(super) struct Intent {
    pub new: Side,
    /// What the changed files are known to declare.
    pub declared: HashSet<ResourceId>,
    /// Everything that the old commits declare in the files concerned.
    pub recorded: State,
    pub departures: BTreeMap<ResourceId, Departure>,
    pub old_stacks: Vec<OldStack>,
    /// The old stacks that have something which a changed file declares.
    pub takes_from: Vec<Stack>,
    /// What an old stack has and no changed file is known to declare, with the stack.
    pub dropped_by_stacks: BTreeMap<ResourceId, Stack>,
    /// The departures and all that the old stacks have, as the planner is told of them.
    pub leavers: Arc<BTreeMap<ResourceId, Leaver>>,
    /// What the push may delete. The files of the head are read with a view to these.
    pub at_risk: BTreeSet<ResourceId>,
    /// By unit of the new side. Empty if no job needs to know of the others.
    pub changed: Vec<Arc<File>>,
    pub unchanged: Unchanged,
    pub files: Vec<FileChange>,
    pub refusals: Vec<Problem>,
    pub kept_stacks: Vec<Problem>,
    pub warnings: Vec<Diagnostic>,
}

impl Intent {
    pub(super) async fn of(
        changes: &Changes,
        loader: &Loader<'_>,
        repository: &Repository,
    ) -> Result<Self, Errors> {
        let options = &loader.tools.options;
        let (mut new, mut olds) = loader.sides(changes).await?;
        listed::leave_to_own_files(&mut new, &mut olds, changes, loader).await?;
        let (deployed, removed) = (new.units.iter(), olds.iter().flat_map(|old| &old.units));
        let files = Ledger::new(changes, deployed.map(|it| &it.deployment), removed.map(|it| &it.deployment))
            .entries();
        let mut intent = Self {
            declared: new.units.iter().flat_map(Unit::ids).cloned().collect(),
            recorded: loader.recorded(&olds, changes.range.is_second_try().then_some(&new)).await?,
            departures: BTreeMap::new(),
            old_stacks: Vec::new(),
            takes_from: Vec::new(),
            dropped_by_stacks: BTreeMap::new(),
            leavers: Arc::default(),
            at_risk: BTreeSet::new(),
            changed: Vec::new(),
            unchanged: Unchanged::default(),
            files,
            refusals: checks::refusals(changes, &new.units, options),
            kept_stacks: Vec::new(),
            warnings: [&new].into_iter().chain(&olds).flat_map(|side| side.warnings.clone()).collect(),
            new,
        };

        for (old, before) in olds.iter().zip(&changes.olds) {
            let comparison =
                Comparison::new(changes, (before, old), (&intent.new, &intent.declared), repository)?;
            intent.warnings.extend(past::pass_over(&comparison, before, &old.unread)?);
            for (unit, wave) in old.units.iter().zip(old.waves()) {
                let stack = old_stack(&comparison, unit, wave, &mut intent.kept_stacks);
                if unit.stack.is_none() || stack.as_ref().is_some_and(|it| it.is_handed_over) {
                    comparison.add(
                        &mut intent.departures,
                        unit,
                        Wave { is_of_stacks: false, ..wave },
                        options,
                    );
                }
                if let Some(stack) = stack
                    && intent.old_stacks.iter().all(|it| it.stack != stack.stack)
                {
                    intent.old_stacks.push(stack);
                }
            }
        }
        intent.forget_vanished(loader).await;
        exemptions::disown_contents(&mut intent.departures);
        intent.gather_leavers(changes, &olds, options);
        let goes = |it: &Departure| it.leaver.exemption.is_none();
        if intent.departures.values().any(goes) || !intent.old_stacks.is_empty() {
            past::require_settings(changes)?;
        }

        intent.read_unchanged(changes, loader).await;
        let sources = &intent.unchanged.sources;
        intent.warnings.extend(mirrors::give_way(
            &mut intent.new,
            sources,
            changes,
            &mut intent.files,
            options,
        ));
        intent.describe_changed(changes, loader);
        Ok(intent)
    }

    /// A generated file that followed its resource out of existence is no change, and no part of a mass delete.
    async fn forget_vanished(&mut self, loader: &Loader<'_>) {
        let records = &self.recorded.resources;
        let generated = self.departures.iter().filter(|(_, it)| it.leaver.was_generated);
        let reads = generated.map(|(id, _)| async move {
            let version = records.get(id)?.api_version.as_deref()?;
            match loader.tools.arm.get(id, version).await {
                Ok(None) => Some(id.clone()),
                Ok(Some(_)) | Err(_) => None,
            }
        });
        let vanished: Vec<_> =
            futures::stream::iter(reads).buffered(loader.tools.settings.parallelism).collect().await;
        for id in vanished.iter().flatten() {
            self.departures.remove(id);
        }
    }

    fn gather_leavers(&mut self, changes: &Changes, olds: &[Side], options: &Options) {
        let mut leavers = BTreeMap::new();
        for unit in olds.iter().flat_map(|old| &old.units).filter(|it| it.stack.is_some()) {
            let stack = unit.stack_key();
            let action = self.action_of(&stack);
            let (taken, dropped): (Vec<_>, Vec<_>) = unit.ids().partition(|id| self.declared.contains(id));
            for id in dropped {
                let exemption =
                    if action.deletes(options.rules(id)) { None } else { Some(Exemption::KeptByStack) };
                leavers.insert(id.clone(), exemptions::leaver(changes, unit, exemption));
                self.dropped_by_stacks.insert(id.clone(), stack.clone());
                self.at_risk.insert(id.clone());
            }
            for &id in &taken {
                leavers.insert(id.clone(), exemptions::leaver(changes, unit, None));
            }
            if !taken.is_empty() {
                self.takes_from.push(stack);
            }
        }
        for (id, departure) in &self.departures {
            leavers.insert(id.clone(), departure.leaver.clone());
            if departure.may_go() {
                self.at_risk.insert(id.clone());
            }
        }
        self.leavers = Arc::new(leavers);
    }

    /// The `actionOnUnmanage` that this push gives an old stack. One that it leaves alone deletes nothing.
    fn action_of(&self, stack: &Stack) -> ActionOnUnmanage {
        if let Some(settings) =
            self.new.units.iter().find(|it| it.is_stack(stack)).and_then(|it| it.stack.as_ref())
        {
            return settings.action_on_unmanage;
        }
        self.old_stacks
            .iter()
            .find(|it| it.stack == *stack)
            .map_or(ActionOnUnmanage::DetachAll, |it| it.action)
    }

    /// Reads the head again, with a view to `more` deletes than the files gave reason to expect.
    pub(super) async fn widen(&mut self, more: Vec<ResourceId>, changes: &Changes, loader: &Loader<'_>) {
        self.at_risk.extend(more);
        self.read_unchanged(changes, loader).await;
        self.describe_changed(changes, loader);
    }

    async fn read_unchanged(&mut self, changes: &Changes, loader: &Loader<'_>) {
        let reads = self.at_risk.iter().map(|id| self.principal_of(loader, id));
        let reads = futures::stream::iter(reads).buffered(loader.tools.settings.parallelism);
        let principals = reads.collect::<Vec<_>>().await.into_iter().flatten().collect();
        let search = head::Search { changed: &self.new.units, at_risk: &self.at_risk, principals };
        self.unchanged = search.read(loader, changes).await;
    }

    fn describe_changed(&mut self, changes: &Changes, loader: &Loader<'_>) {
        let has_stacks = !self.old_stacks.is_empty() || self.new.units.iter().any(|it| it.stack.is_some());
        if has_stacks || !self.at_risk.is_empty() {
            self.changed = head::changed(self, changes, loader.tools);
        }
    }

    /// A file may name a resource by nothing but the principal of its identity.
    async fn principal_of(&self, loader: &Loader<'_>, id: &ResourceId) -> Option<String> {
        let (record, rules) = (self.recorded.resources.get(id)?, &loader.tools.options.rules);
        if !rules.has_identity(id, record.sent.as_ref()?) {
            return None;
        }
        // If this read fails, so does the planner's own.
        let live = loader.tools.arm.get(id, record.api_version.as_deref()?).await.ok()??;
        rules.own_principal(id, &live).map(str::to_owned)
    }

    /// The template that declared `id` with a parameter file, if only that was removed.
    pub(super) fn orphaned_by(&self, id: &ResourceId) -> Option<&str> {
        if let Some(Departure { is_orphaned: true, leaver, .. }) = self.departures.get(id) {
            return Some(&leaver.file);
        }
        self.old_stacks.iter().find(|it| it.is_orphaned && it.ids.contains(id)).map(|it| it.file.as_str())
    }
}

/// The stack of an old unit, if no new one has it. One that is exempt gets a warning in `kept`, and no job.
fn old_stack(
    comparison: &Comparison<'_>,
    unit: &Unit,
    wave: Wave,
    kept: &mut Vec<Problem>,
) -> Option<OldStack> {
    let (settings, stack) = (unit.stack.as_ref()?, unit.stack_key());
    if comparison.new.units.iter().any(|new| new.is_stack(&stack)) {
        return None;
    }
    let all: Vec<&ResourceId> = unit.ids().collect();
    let ids: Vec<ResourceId> = unit.ids().cloned().collect();
    let is_handed_over =
        ids.iter().any(|id| comparison.declared.contains(id)) || comparison.has_successor(&unit.deployment);
    if !is_handed_over && let Some(why) = comparison.exemption(unit, &all) {
        kept.push(Reason::StackExemptFromDeletion { stack: stack.name, why, ids }.into());
        return None;
    }
    Some(OldStack {
        stack,
        file: unit.label().to_owned(),
        action: if is_handed_over { ActionOnUnmanage::DetachAll } else { settings.action_on_unmanage },
        bypass_out_of_sync: settings.bypass_out_of_sync,
        ids,
        is_handed_over,
        is_orphaned: !is_handed_over && comparison.is_orphaned(unit, &all),
        wave,
    })
}

/// Two files whose stacks have one name would each delete the other's resources.
pub(super) fn name_clashes(changes: &Changes, units: &[Unit]) -> Result<Vec<Diagnostic>, Diagnostic> {
    let tree = &changes.tree;
    let mut clashes = HashMap::new();
    for unit in units.iter().filter(|unit| unit.stack.is_some()) {
        let has_name = |name: &str| tendon_arm::same_name(name, unit.name());
        let changed =
            units.iter().filter(|it| it.stack.is_some() && it.scope() == unit.scope() && has_name(it.name()));
        let mut others: Vec<String> = changed.map(|it| it.label().to_owned()).collect();
        for neighbour in
            tree.entry_points(path::folder(unit.label())).iter().filter(|it| has_name(&tree.name_of(it)))
        {
            others.extend(tree.stack_of(neighbour)?.map(|_| neighbour.label().to_owned()));
        }
        if let Some(other) = others.iter().find(|other| *other != unit.label()) {
            clashes.entry(unit.name().to_lowercase()).or_insert_with(|| {
                Diagnostic::error(format!(
                    "`{}` and `{other}` would share the stack `{}`",
                    unit.label(),
                    unit.name()
                ))
                .help("rename one of them: only the first 53 characters of a name count")
            });
        }
    }
    Ok(clashes.into_values().collect())
}
