//! Answers a run's questions, and notes each answer with the writes that came before it.

use std::cell::RefCell;

use async_trait::async_trait;
use tendon_arm::ResourceId;
use tendon_engine::{Approval, Event, Operator};
use tendon_plan::{Plan, Problem};
use tendon_sandbox::LogEntry;

use crate::cloud::{Cloud, Live};

#[derive(Default)]
pub(crate) struct Notes {
    pub writes: Vec<LogEntry>,
    /// Whether any request, a read too, met an injected fault.
    pub met_fault: bool,
    /// Each plan that was approved, after how many writes.
    pub approved: Vec<(usize, Plan)>,
    /// The resources of the swaps whose recovery was approved.
    pub recovering: Vec<ResourceId>,
    /// Those of them that it failed to undo.
    pub unrecovered: Vec<ResourceId>,
    /// A later plan that was not approved, and what `--yes` did not cover of it.
    pub declined: Option<(Plan, Vec<ResourceId>)>,
    /// What Azure held between a recovery and the plan.
    pub recovered: Option<Live>,
}

pub(crate) struct Witness<'a> {
    cloud: &'a Cloud,
    is_person: bool,
    notes: RefCell<Notes>,
}

impl<'a> Witness<'a> {
    pub fn new(cloud: &'a Cloud, is_person: bool) -> Self {
        cloud.take_log();
        Self { cloud, is_person, notes: RefCell::default() }
    }

    fn read_log(&self) {
        let (log, mut notes) = (self.cloud.take_log(), self.notes.borrow_mut());
        notes.met_fault |= log.iter().any(|entry| entry.injected);
        notes.writes.extend(log.into_iter().filter(LogEntry::is_write));
    }

    pub fn into_notes(self) -> Notes {
        self.read_log();
        self.notes.into_inner()
    }
}

#[async_trait(?Send)]
impl Operator for Witness<'_> {
    async fn approve(&self, approval: Approval<'_>) -> bool {
        self.read_log();
        let is_approved = self.is_person || approval.is_covered_by_yes();
        let mut notes = self.notes.borrow_mut();
        let writes = notes.writes.len();
        match approval {
            Approval::Recovery(swaps) => {
                let parts = swaps.iter().flat_map(|swap| swap.holders.iter().chain(&swap.writes));
                notes.recovering.extend(parts.map(|part| part.id.clone()));
            }
            Approval::Plan(plan) | Approval::More { plan, .. } if is_approved => {
                if notes.approved.is_empty() && writes > 0 {
                    notes.recovered = Some(self.cloud.live());
                }
                notes.approved.push((writes, plan.clone()));
            }
            Approval::Plan(_) => {}
            Approval::More { plan, surprises } => {
                let uncovered = surprises.iter().filter(|it| !it.is_covered).map(|it| it.id.clone());
                notes.declined = Some((plan.clone(), uncovered.collect()));
            }
        }
        is_approved
    }

    fn notify(&self, event: Event<'_>) {
        let mut notes = self.notes.borrow_mut();
        if let Event::Warning(Problem { id: Some(id), .. }) = event
            && notes.recovering.contains(id)
        {
            notes.unrecovered.push(id.clone());
        }
    }
}
