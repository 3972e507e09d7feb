//! The properties. They go by the scenario, and by what the sandbox holds and logged.
//!
//! A plan is read only to hold its run to it. No message is read, so no wording can excuse anything.

mod azure;
mod due;
mod ending;
mod kept;
mod outlook;
mod shown;
mod swaps;
mod values;

use std::collections::BTreeSet;

use serde_json::json;
use tendon_arm::ResourceId;
use tendon_engine::Status;
use tendon_plan::{Action, Plan, Reason};
use tendon_report::{Command, Message, PlanJson};
use tendon_sandbox::LogEntry;

use self::outlook::Outlook;
use self::swaps::Gap;
use crate::cloud::Live;
use crate::estate::{SECRET_MARK, kind, short};
use crate::scenario::{Driver, Scenario};
use crate::world::{Ending, Run};

pub(crate) struct Broken {
    pub property: &'static str,
    pub culprit: String,
}

pub(crate) type Verdict = Result<(), Broken>;
type Ids = BTreeSet<ResourceId>;

pub(crate) fn require(property: &'static str, culprit: Option<impl ToString>) -> Verdict {
    match culprit {
        Some(culprit) => Err(Broken { property, culprit: short(&culprit.to_string()) }),
        None => Ok(()),
    }
}

/// What the judge remembers of a trial's earlier runs.
pub(crate) struct Judge<'a> {
    scenario: &'a Scenario,
    /// What no stack of ours made, as it was made.
    pub foreign: Live,
    /// What someone has deleted since the last run, and a lagging replica may still show.
    lagging: Live,
    /// What someone has created since then, and such a replica may not show yet.
    unreplicated: Live,
    /// What some run had a reason to leave in Azure.
    released: Ids,
    /// What stood when a run last got through, and has not been deleted since.
    settled: Ids,
    /// What runs have sent writes for since then.
    touched: Ids,
    /// What any run has sent a write for, and none has detached since.
    written: Ids,
    /// The swaps that have neither side.
    gaps: Vec<Gap>,
    /// The secrets that Azure gave out and the engine sent on.
    listed_keys: BTreeSet<String>,
}

fn target(write: &LogEntry) -> ResourceId {
    write.path.parse().expect("only resources are written")
}

/// The resources whose DELETE was accepted.
fn deleted(run: &Run<'_>) -> Ids {
    let deletes =
        run.notes.writes.iter().filter(|it| it.method == "DELETE" && matches!(it.status, 200 | 202));
    deletes.map(target).collect()
}

/// What was there before the run and went, by a request of its own or not, even if it came back.
fn gone(run: &Run<'_>) -> Ids {
    let deleted = deleted(run);
    // A diagnostic setting outlives its target.
    let went_along =
        |id: &ResourceId| kind(id) != "diagnosticSettings" && deleted.iter().any(|it| id.is_within(it));
    let gone =
        run.before.keys().filter(|id| deleted.contains(id) || !run.after.contains_key(id) || went_along(id));
    gone.cloned().collect()
}

impl<'a> Judge<'a> {
    pub fn new(scenario: &'a Scenario, live: &Live) -> Self {
        Self {
            scenario,
            foreign: live.clone(),
            lagging: Live::new(),
            unreplicated: Live::new(),
            released: Ids::new(),
            settled: Ids::new(),
            touched: Ids::new(),
            written: Ids::new(),
            gaps: Vec::new(),
            listed_keys: BTreeSet::new(),
        }
    }

    pub fn meddled(&mut self, before: &Live, after: &Live) {
        self.settled.retain(|id| after.contains_key(id));
        self.written.retain(|id| after.contains_key(id));
        if !self.scenario.latency.replication.is_zero() {
            self.lagging = before.clone();
            self.lagging.retain(|id, _| !after.contains_key(id));
            self.unreplicated = after.clone();
            self.unreplicated.retain(|id, _| !before.contains_key(id));
        }
    }

    /// Holds a run to every property. Gives the reasons for which its refusals were due.
    pub fn run(&mut self, run: &Run<'_>) -> Result<BTreeSet<&'static str>, Broken> {
        let outlook = Outlook::new(self, run.estate, &run.before);
        self.keeps_secrets(run)?;
        self.does_what_was_shown(run)?;
        self.spares_foreign(run, &outlook)?;
        self.keeps_what_is_guarded(run, &outlook)?;
        self.keeps_edits(run)?;
        self.closes_swaps(run)?;
        self.released.extend(outlook.released.iter().cloned());
        if let Some(recovered) = &run.notes.recovered {
            self.released.extend(Outlook::new(self, run.estate, recovered).released);
        }
        let reasons = if run.is_calm() { self.gets_through(run)? } else { BTreeSet::new() };
        match run.status() {
            Some(Status::Done) => self.leaves_the_estate(run)?,
            Some(Status::RolledBack) => self.rolls_back(run)?,
            _ => {}
        }
        self.remember(run);
        Ok(reasons)
    }

    fn remember(&mut self, run: &Run<'_>) {
        self.lagging.clear();
        self.unreplicated.clear();
        let gone = gone(run);
        self.settled.retain(|id| !gone.contains(id));
        self.touched.extend(run.notes.writes.iter().map(target));
        self.written.retain(|id| !gone.contains(id));
        self.written.extend(run.notes.writes.iter().filter(|write| !write.is_refused()).map(target));
        // A detach sends nothing, so a run that did not get through may have made it too.
        for change in run.approved().flat_map(|plan| &plan.changes).filter(|it| it.action == Action::Detach) {
            self.written.retain(|id| change.id.as_ref() != Some(id));
        }
        // The journal names a swap before its first request.
        for change in run.approved().flat_map(|plan| &plan.changes).filter(|it| it.action != Action::None) {
            self.touched.extend(change.id.iter().chain(&change.replaces).cloned());
            if change.id.is_none() {
                let named_since = azure::wanted(run.estate, &run.after).into_keys();
                self.touched.extend(named_since.filter(|id| id.is_type(&change.resource_type)));
            }
        }
        let planned = run.approved().flat_map(|plan| &plan.steps).flat_map(|step| &step.operations);
        self.touched.extend(planned.map(|operation| operation.id().clone()));
        if run.status() == Some(Status::Done) {
            let wanted = azure::wanted(run.estate, &run.after);
            // Until now, a recovery could have put back what is missing.
            self.foreign.retain(|id, _| run.after.contains_key(id));
            self.released.retain(|id| run.after.contains_key(id) && !wanted.contains_key(id));
            self.written.retain(|id| !self.released.contains(id));
            self.settled = run.after.keys().cloned().collect();
            self.touched.clear();
        } else if self.scenario.driver == Driver::Push {
            // A push has no state, so no commit can name these any more. They grant nothing.
            self.released.extend(azure::named_after_lost_principals(&run.after));
        }
    }

    fn secret_in(&self, text: &str) -> Option<&str> {
        self.listed_keys.iter().map(String::as_str).chain([SECRET_MARK]).find(|secret| text.contains(secret))
    }

    pub fn stored(&self, text: &str) -> Verdict {
        require("no secret is stored", self.secret_in(text))
    }

    fn keeps_secrets(&mut self, run: &Run<'_>) -> Verdict {
        for write in &run.notes.writes {
            let Some(body) = &write.body else { continue };
            let sent = body["properties"]["webhookReceivers"][0]["serviceUri"].as_str();
            self.listed_keys.extend(sent.map(str::to_owned));
            let text = body.to_string();
            if ["secret:hmac", "(secret)", "\\u0000"].iter().any(|it| text.contains(it)) {
                return require("no placeholder is sent", Some(write));
            }
        }
        let mut plans: Vec<&Plan> = run.notes.approved.iter().map(|(_, plan)| plan).collect();
        let (mut problems, mut told) = (Vec::new(), String::new());
        match &run.ending {
            Ending::Crashed => {}
            Ending::NotBegun(error) => told.clone_from(error),
            Ending::Ended(outcome) => {
                plans.extend(&outcome.rounds);
                problems.extend(outcome.problems.iter().chain(&outcome.left));
                told = json!(outcome.outputs).to_string();
            }
        }
        let objection = problems.iter().find(|it| matches!(it.reason, Reason::AuditFailed { .. }));
        require(
            "the auditor accepts every plan",
            objection.map(|it| Message::of(it, Command::Apply).message),
        )?;
        told.extend(plans.iter().map(|plan| json!(PlanJson::of(plan, Command::Apply)).to_string()));
        told.extend(problems.iter().map(|problem| json!(Message::of(problem, Command::Apply)).to_string()));
        require("no secret is shown", self.secret_in(&told))
    }
}
