//! Gives a proposal to the engine as one run, stage by stage.

use std::collections::{BTreeSet, HashSet};

use async_trait::async_trait;
use tendon_arm::ResourceId;
use tendon_diagnostics::Diagnostic;
use tendon_engine::{Job, Operator, Outcome, Stages, Status};
use tendon_plan::{Plan, Problem};

use super::jobs::Position;
use super::outsiders::Reread;
use super::{Push, unmade};
use crate::git::Marks;

impl Push {
    /// Asks the operator once, and on success records the head as pushed. The first round of the
    /// outcome is the proposal; those of the jobs follow.
    pub async fn apply(self, operator: &dyn Operator) -> Outcome {
        let range = &self.changes.range;
        let mut running =
            Running { push: &self, marks: range.marks.clone(), reread: Reread::new(), has_begun: false };
        let mut outcome =
            self.tools.engine_with(&self.journals.next).apply_stages(&mut running, operator).await;
        // What could not be put back, and is declared, has been written by now.
        let is_mended = |it: &&Problem| {
            outcome.status == Status::Done
                && it.id.as_ref().is_some_and(|id| self.intent.declared.contains(id))
        };
        let left: Vec<Problem> = self.recovery.left.iter().filter(|it| !is_mended(it)).cloned().collect();
        outcome.left.extend(left);
        outcome.put_back.extend(self.recovery.put_back.iter().cloned());
        if range.advances
            && outcome.status == Status::Done
            && let Err(error) = self.finish(&running.marks)
        {
            outcome.status = Status::Failed;
            outcome.problems.push(Problem::from(&error));
        }
        if running.has_begun
            && outcome.status != Status::Done
            && let Err(error) = self.set_unmade(&mut running.marks, unmade::after(&outcome))
        {
            outcome.problems.push(Problem::from(&error));
        }
        outcome
    }

    /// What an earlier push of the same commit may have made still counts as made.
    fn set_unmade(&self, marks: &mut Marks, mut ids: BTreeSet<ResourceId>) -> Result<(), Diagnostic> {
        let range = &self.changes.range;
        if range.is_second_try() {
            let earlier = range.marks.unmade.get(&range.head);
            ids.retain(|id| earlier.is_some_and(|it| it.ids.contains(id)));
        }
        self.progress.set_unmade(marks, &range.head, ids)
    }

    /// Once Azure has all that the head declares, what an old swap left undone no longer matters.
    fn finish(&self, marks: &Marks) -> Result<(), Diagnostic> {
        for journal in self.journals.earlier.iter().chain([&self.journals.next]) {
            journal.discard()?;
        }
        self.progress.finish(marks, &self.changes.range.head)
    }
}

struct Running<'a> {
    push: &'a Push,
    marks: Marks,
    reread: Reread,
    has_begun: bool,
}

#[async_trait(?Send)]
impl Stages for Running<'_> {
    fn plan(&self) -> &Plan {
        &self.push.proposal.plan
    }

    fn has_changes(&self) -> bool {
        self.push.proposal.has_changes()
    }

    async fn jobs(
        &mut self,
        stage: usize,
        removed: &HashSet<ResourceId>,
    ) -> Result<Option<Vec<Job>>, Diagnostic> {
        let push = self.push;
        if stage == 0 {
            push.set_unmade(&mut self.marks, unmade::foreseen(&push.proposal.plan))?;
            push.progress.begin(&mut self.marks, &push.changes.range.head)?;
            self.has_begun = true;
            for registration in &push.proposal.registrations {
                registration.register(&*push.tools.arm).await?;
            }
        }
        let Some(works) = push.stages.get(stage) else { return Ok(None) };
        push.reread(stage, &mut self.reread).await;
        let position = Position { stage, removed, reread: &self.reread, is_foreseen: false };
        works.iter().map(|work| push.job(work, &position)).collect::<Result<_, _>>().map(Some)
    }
}
