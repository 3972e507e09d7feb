//! The deployments of one commit, compiled, expanded and put in order.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::time::Duration;

use futures::{FutureExt, StreamExt};
use tendon_arm::{Json, ResourceId, ScopeKind};
use tendon_diagnostics::Diagnostic;
use tendon_engine::{Desire, Error, Job, Source};
use tendon_expand::{Expander, NodeKind};
use tendon_load::Lint;
use tendon_plan::{Recorded, State, Wave};
use tokio::sync::OnceCell;

use super::merge::{self, Depth, Probe, Settled};
use super::order;
use super::past::Unread;
use super::preview::{self, Preview};
use super::proposal::repository_stack;
use super::reader::Reader;
use super::unit::Unit;
use super::{Errors, Tools, intent};
use crate::Code;
use crate::changes::Changes;
use crate::tree::{Deployment, Tree, take_as_text};
use tendon_plan::{Outline, Sequence, Waits};

const GROUPS_VERSION: &str = "2021-04-01";
/// So much later, every part of a date is another, from the year to the millisecond.
const ANOTHER_MOMENT: Duration = Duration::from_millis(((401 * 24 + 13) * 3600 + 61) * 1000 + 111);

pub(super) struct Side {
    pub units: Vec<Unit>,
    pub sequence: Rc<Sequence>,
    pub warnings: Vec<Diagnostic>,
    /// Empty on the new side, where every fault is an error.
    pub unread: Vec<Unread>,
}

impl Side {
    /// For each unit, the earliest wave that it can run in.
    pub(super) fn waves(&self) -> Vec<Wave> {
        self.sequence.waves(|unit| self.units[unit].stack.is_some())
    }
}

pub(super) struct Loader<'a> {
    pub tools: &'a Tools,
    groups: RefCell<HashMap<ResourceId, Rc<OnceCell<Option<Json>>>>>,
}

impl<'a> Loader<'a> {
    pub(super) fn new(tools: &'a Tools) -> Self {
        Self { tools, groups: RefCell::default() }
    }

    pub(super) async fn reader<'t>(
        &'t self,
        tree: &'t Tree,
        deployments: &[Deployment],
        lint: Lint,
    ) -> Reader<'t> {
        let reader = Reader::new(tree, self.tools, lint);
        let missing = reader.missing_modules(deployments);
        if let Some(restore) = &self.tools.restore
            && !missing.is_empty()
        {
            restore(missing).await;
        }
        reader
    }

    /// The new side and the old ones, or every error of the new one.
    pub(super) async fn sides(&self, changes: &Changes) -> Result<(Side, Vec<Side>), Errors> {
        let is_ordered = changes.request.custom_order;
        let mut errors: Vec<Diagnostic> =
            changes.diagnostics.iter().filter(|it| it.is_error()).cloned().collect();
        let new = self.side(&changes.tree, &changes.deployments, false, is_ordered).await;
        let new = new.map_err(|Errors(found)| errors.extend(found)).ok();
        errors.extend(
            new.as_ref()
                .map(|new| intent::name_clashes(changes, &new.units))
                .transpose()?
                .unwrap_or_default(),
        );
        let (Some(new), true) = (new, errors.is_empty()) else { return Err(Errors(errors)) };
        let mut olds = Vec::new();
        for old in &changes.olds {
            olds.push(self.side(&old.tree, &old.deployments, true, is_ordered).await?);
        }
        Ok((new, olds))
    }

    async fn side(
        &self,
        tree: &Tree,
        deployments: &[Deployment],
        is_old: bool,
        is_ordered: bool,
    ) -> Result<Side, Errors> {
        // The linter's gates are for what is deployed now. An old version must stay readable, or no commit could mend it.
        let reader = &self.reader(tree, deployments, if is_old { Lint::Off } else { Lint::Gates }).await;
        let load = async |deployment: &Deployment| {
            if is_old {
                return Box::pin(self.old_unit(reader, deployment)).await;
            }
            let Some(unit) = reader.unit(deployment.clone(), false)? else { return Ok(None) };
            self.settle(unit, Depth::Names).await.map(Some)
        };
        let loads = deployments.iter().map(|it| load(it).map(move |loaded| (it, loaded)));
        let (mut units, mut unread) = (Vec::new(), Vec::new());
        let mut loads = futures::stream::iter(loads).buffered(self.tools.settings.parallelism);
        while let Some((deployment, loaded)) = loads.next().await {
            match loaded {
                Ok(unit) => units.extend(unit),
                Err(errors) => unread.push((deployment.clone(), errors)),
            }
        }
        if !is_old && !unread.is_empty() {
            return Err(Errors(unread.into_iter().flat_map(|(_, Errors(errors))| errors).collect()));
        }
        let outlines: Vec<Outline<'_>> = units.iter().map(Unit::outline).collect();
        let mut waits = Waits::by_references(&outlines, &self.tools.options.rules);
        let mut warnings = Vec::new();
        if is_ordered {
            match order::follow(tree, &units, &mut waits) {
                Ok(_) if is_old => {}
                Ok(contradictions) => warnings = contradictions,
                Err(error) if is_old => {
                    let message = "an old `.order` cannot be read, so deletes follow references alone";
                    warnings.push(Code::OldVersionDisregarded.warning(message).note(error.message.clone()));
                }
                Err(error) => return Err(error.into()),
            }
        }
        if is_old {
            warnings.extend(units.iter().filter_map(unnamed));
        } else {
            warnings.extend(reader.take_warnings());
        }
        Ok(Side { units, sequence: Rc::new(waits.solve()), warnings, unread })
    }

    /// What `newGuid()` and `utcNow()` gave when it was deployed is lost, and with it each id made of them.
    async fn old_unit(&self, reader: &Reader<'_>, deployment: &Deployment) -> Result<Option<Unit>, Errors> {
        let Some(unit) = reader.unit(deployment.clone(), true)? else { return Ok(None) };
        let mut unit = match self.settle(unit.clone(), Depth::Bodies).await {
            // AzOps does not escape what Azure holds, and a type and a name are enough for a delete.
            Err(errors) if unit.is_generated => {
                let mut unit = unit;
                unit.request.template = unit.request.template.edited(take_as_text);
                self.settle(unit, Depth::Bodies).await.map_err(|_| errors)?
            }
            settled => settled?,
        };
        let text = unit.request.template.json().to_string().to_lowercase();
        if text.contains("newguid") || text.contains("utcnow") {
            let mut other = unit.clone();
            let context = &mut other.request.context;
            context.seed = !context.seed;
            context.now = context.now.checked_add(ANOTHER_MOMENT).unwrap_or_default();
            unit.preview.keep_stable_ids(&self.look(&other, Depth::Names).await?);
        }
        Ok(Some(unit))
    }

    /// Gives a unit its graph, asking Azure as much as `depth` takes. What is not there stays unknown.
    pub(super) async fn settle(&self, mut unit: Unit, depth: Depth) -> Result<Unit, Errors> {
        if unit.scope().kind() == ScopeKind::ResourceGroup && !unit.is_generated {
            let id = unit.scope().id().clone();
            let cell = Rc::clone(self.groups.borrow_mut().entry(id.clone()).or_default());
            let group = cell.get_or_try_init(|| self.tools.arm.get(&id, GROUPS_VERSION)).await;
            let group = group.map_err(|error| {
                Diagnostic::error(format!("cannot read {}: {error}", unit.scope())).code("azure-unreadable")
            })?;
            unit.request.context.known.extend(group.clone().map(|group| (id, group)));
        }
        let preview = self.look(&unit, depth).await?;
        // An old file that only fails on Azure's answers has still named what it could.
        let is_enough = depth == Depth::Bodies && !preview.graph.nodes.is_empty();
        match preview.fault {
            Some(fault) if !is_enough => Err(fault.into()),
            _ => Ok(Unit { preview, ..unit }),
        }
    }

    /// A unit's resources, by what Azure answers now.
    pub(super) async fn look(&self, unit: &Unit, depth: Depth) -> Result<Preview, Diagnostic> {
        let outside = self.probe(unit, unit.expander()?, depth).await?;
        if outside.fault.is_some() || !outside.submits() {
            return Ok(outside);
        }
        // Azure may run what cannot be expanded here. That stays one write, which may write anything.
        let inside = self.probe(unit, unit.seeing_expander()?, depth).await?;
        Ok(if inside.fault.is_some() { outside } else { Preview { as_sent: Some(outside.graph), ..inside } })
    }

    async fn probe(&self, unit: &Unit, expander: Expander, depth: Depth) -> Result<Preview, Diagnostic> {
        let seen = Rc::default();
        let fault = match self.record(Probe { expander, depth, seen: Rc::clone(&seen) }).await {
            Ok(_) => None,
            Err(Error::Input(fault)) => Some(unit.blamed(fault)),
            Err(error) => return Err(unit.blamed(error.diagnostic())),
        };
        Ok(Preview { fault, ..seen.take() })
    }

    async fn record(&self, source: impl Source + 'static) -> Result<State, Error> {
        let job = Job::new(repository_stack(), Desire::Source(Box::new(source)));
        let job = Job { settings: self.tools.settings.clone(), ..job };
        self.tools.engine().as_recorded(job).await
    }

    /// The base as if it had been applied. What a failed push would have changed may be in any state.
    /// `tried` is the head, if a push of it has failed too.
    pub(super) async fn recorded(&self, olds: &[Side], tried: Option<&Side>) -> Result<State, Diagnostic> {
        let mut whole: Option<State> = None;
        for old in olds {
            let sources = old.units.iter().filter(|unit| !unit.is_pulled);
            let sourced: HashSet<&ResourceId> = sources.flat_map(Unit::ids).collect();
            let parts = old.sequence.order.iter().map(|&unit| {
                let mut graph = old.units[unit].preview.to_record();
                // What was sent is what the source said, not what its mirror says.
                preview::leave_out(&mut graph, |id| old.units[unit].is_pulled && sourced.contains(id));
                (unit, graph)
            });
            let mut state = self
                .record(Settled(merge::merge(parts, &old.sequence)))
                .await
                .map_err(|error| error.diagnostic())?;
            let Some(whole) = &mut whole else {
                // The base's push got through. So whatever a later attempt did to a resource, it was not its create.
                for record in state.resources.values_mut() {
                    record.adopted = true;
                }
                whole = Some(state);
                continue;
            };
            for (id, attempted) in state.resources {
                let Some(known) = whole.resources.get_mut(&id) else {
                    whole.resources.insert(id, Recorded { unfinished: true, ..attempted });
                    continue;
                };
                known.unfinished |= known.sent != attempted.sent;
                // The attempt may have written a child that only it lists.
                if let Some((sent, tried)) = known.sent.as_mut().zip(attempted.sent.as_ref()) {
                    self.tools.options.rules.list_children_of(&id, sent, tried);
                }
            }
            whole.gates.extend(state.gates);
        }
        let mut whole = whole.expect("a range has a base");
        // Its bodies were worked out from what Azure answers now, and the base's push may have read other values.
        let edited = tried.map(|head| edited(&olds[0], head)).unwrap_or_default();
        for unit in olds.iter().flat_map(|old| &old.units) {
            let may_be_new =
                |id| edited.contains(id) || whole.resources.get(id).is_some_and(|it| it.unfinished);
            if unit.preview.reads.iter().any(may_be_new) {
                for id in unit.ids() {
                    whole.resources.entry(id.clone()).and_modify(|record| record.unfinished = true);
                }
            }
        }
        Ok(whole)
    }
}

/// What both declare, with other bodies.
fn edited<'a>(base: &Side, head: &'a Side) -> HashSet<&'a ResourceId> {
    let old: HashMap<_, _> =
        base.units.iter().flat_map(Unit::resources).map(|(_, it)| (&it.id, &it.body.json)).collect();
    let new = head.units.iter().flat_map(Unit::resources).map(|(_, it)| it);
    new.filter(|it| old.get(&it.id).is_some_and(|old| **old != it.body.json)).map(|it| &it.id).collect()
}

/// A warning, if an old unit has resources whose ids cannot be told.
fn unnamed(unit: &Unit) -> Option<Diagnostic> {
    let node = unit.preview.unresolved().next()?;
    let message = format!(
        "some resources that `{}` used to declare cannot be named, and are not deleted",
        unit.label()
    );
    let why = match node.kind {
        _ if unit.preview.fault.is_some() => "that version of the file fails on what Azure answers",
        NodeKind::Deferred(_) => {
            "their ids come from `newGuid()`, `utcNow()`, a secret, or something that Azure no longer has"
        }
        _ => "they are in a template that only Azure can expand",
    };
    Some(Code::OldResourcesUnnamed.warning(message).at(node.location.clone()).note(why))
}
