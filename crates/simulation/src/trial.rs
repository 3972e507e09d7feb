//! The course of one trial: the old estate, the new one with its mishaps, recovery, and a last look.

use tendon_engine::Status;
use tendon_plan::{Action, LOCKS};
use tendon_sandbox::LogEntry;

use crate::estate::{Estate, GROUP, KEY};
use crate::judge::{Verdict, require};
use crate::scenario::{Mishaps, Scenario};
use crate::world::{Live, Run, World};
use crate::{Report, Violation};

/// One trial for most seeds. For a few, one for each moment at which the run could crash.
pub(crate) async fn run_all(seed: u64) -> Report {
    let scenario = Scenario::new(seed);
    let mut report = Report::default();
    for moment in 0.. {
        let crash = if scenario.crashes_everywhere { Some(moment) } else { scenario.mishaps.crash };
        let mishaps = Mishaps { crash, ..scenario.mishaps.clone() };
        let world = World::new(&scenario);
        let mut trial = Trial { live: world.foreign.clone(), world, report: &mut report, has_crashed: false };
        let verdict = trial.run(&mishaps).await;
        let Trial { world, has_crashed, .. } = trial;
        if let Err((property, culprit)) = verdict {
            let story = [describe(&scenario, &mishaps)].into_iter().chain(world.story).collect();
            report.violations.push(Violation { seed, property, culprit, story });
        }
        if !(scenario.crashes_everywhere && has_crashed && report.violations.is_empty()) {
            break;
        }
    }
    report
}

fn describe(scenario: &Scenario, mishaps: &Mishaps) -> String {
    let options = &scenario.options;
    let patterns =
        |patterns: &[tendon_plan::Pattern]| patterns.iter().cloned().map(String::from).collect::<String>();
    let parts = [
        ("driver", if scenario.is_native { "stack" } else { "direct" }.into()),
        ("on unmanage", format!("{:?}", options.action_on_unmanage)),
        ("on conflict", format!("{:?}", options.on_conflict)),
        ("on failure", format!("{:?}", options.on_failure)),
        ("replace", if options.replace.is_empty() { "" } else { "all" }.into()),
        ("protect", patterns(&options.protect)),
        ("retain", patterns(&options.retain)),
        ("delete first", options.delete_first.concat()),
        ("chaos", mishaps.chaos.iter().map(|_| "on").collect()),
        ("fault", mishaps.fault.iter().map(ToString::to_string).collect()),
        ("store fault", mishaps.store_fault.iter().map(|it| format!("{it:?}")).collect()),
        ("crash at", mishaps.crash.iter().map(ToString::to_string).collect()),
        ("Ctrl-C at", mishaps.interrupt.iter().map(ToString::to_string).collect()),
    ];
    let parts = parts.iter().filter(|(_, value)| !value.is_empty());
    parts.map(|(name, value)| format!("{name}: {value}")).collect::<Vec<_>>().join("; ")
}

struct Trial<'a> {
    world: World<'a>,
    report: &'a mut Report,
    /// As the last run left it.
    live: Live,
    has_crashed: bool,
}

impl Trial<'_> {
    async fn run(&mut self, mishaps: &Mishaps) -> Verdict {
        let scenario = self.world.scenario;
        let calm = Mishaps::default();
        let first = self.apply("old", Some(&scenario.old), &calm).await?;
        require("a valid template applies", (first.status() != Some(Status::Done)).then_some("the old one"))?;
        self.world.meddle();
        let before = self.world.live();
        self.live.clone_from(&before);

        let troubled = self.apply("new", Some(&scenario.new), mishaps).await?;
        self.has_crashed = troubled.result.is_none();
        self.world.judge_rollback(&troubled, &before)?;
        if troubled.status().is_some_and(|status| status != Status::Stuck) {
            self.world.judge_swaps(&before, &troubled.writes, &troubled.live)?;
        }
        let mut writes = troubled.writes;
        if let Some(relapse) = &scenario.relapse {
            self.apply("recovery with mishaps", Some(&scenario.last), relapse).await?;
        }

        if scenario.is_native {
            self.report.count("trials of the stack driver");
        }
        let found = self.live.clone();
        let last = self.apply("recovery", Some(&scenario.last), &calm).await?;
        let (undone, recovered) = last.recovery();
        if undone > 0 {
            self.report.count("recoveries that undid a swap");
        }
        // Without its secret a holder cannot be put back, and the run says so.
        let lacks_secret =
            last.outcome().is_some_and(|it| it.left.iter().any(|left| left.message.contains("secret")));
        let is_given = scenario.old.secret == scenario.last.secret
            && !scenario.old.items.iter().any(|it| it.body.to_string().contains(KEY))
            // A stack gives no secure parameter back, so a holder is journalled only with one that was given again.
            && (!scenario.is_native || scenario.old.secret == scenario.new.secret);
        if scenario.relapse.is_none() && (is_given || !lacks_secret) {
            writes.extend_from_slice(&last.writes[..undone]);
            self.world.judge_swaps(&before, &writes, recovered)?;
        }
        self.conclude(last, &found).await
    }

    async fn apply(
        &mut self,
        title: &str,
        estate: Option<&Estate>,
        mishaps: &Mishaps,
    ) -> Result<Run, (&'static str, String)> {
        let run = self.world.apply(title, estate, mishaps, title == "recovery").await;
        let ending = match &run.result {
            None => "crashed".into(),
            Some(Err(_)) => "not begun".into(),
            Some(Ok(outcome)) => format!("{:?}", outcome.status).to_lowercase(),
        };
        self.report.count(format!("{title}: {ending}"));
        self.world.judge_run(&run, &self.live, estate)?;
        self.live.clone_from(&run.live);
        Ok(run)
    }

    /// With no more mishaps a run gets through, or is refused by its own plan and never by Azure.
    async fn conclude(&mut self, last: Run, found: &Live) -> Verdict {
        let scenario = self.world.scenario;
        // No list call finds an assignment of the same name at another scope, once the stack has let it go.
        let is_hidden = |write: &LogEntry| {
            scenario.releases() && write.code.as_deref() == Some("RoleAssignmentUpdateNotPermitted")
        };
        if last.writes.iter().any(is_hidden) {
            return Ok(());
        }
        let (plan, writes) = self.world.plan(&scenario.last).await;
        require("a plan writes nothing", writes.first())?;
        let plan = plan.map_err(|error| ("a valid template is planned", error.to_string()))?;
        self.world.judge_refusals(&last, found, !plan.refusals.is_empty())?;
        if last.status() == Some(Status::Done) {
            self.world.judge_result(Some(&scenario.last), &last.live)?;
            let change = plan.changes.iter().find(|change| change.action != Action::None);
            let change = change.map(|it| {
                format!(
                    "{:?} {}: {}",
                    it.action,
                    it.id.iter().map(|id| id.as_str()).collect::<String>(),
                    it.reason
                )
            });
            return require(
                "the next plan is empty",
                change.or(plan.refusals.first().map(|it| it.message.clone())),
            );
        }
        // A refusal that turns on a runtime value comes in a later round.
        let has_cause = !plan.refusals.is_empty() || last.has_deferred();
        require("a calm run gets through or is refused", (!has_cause).then_some("the recovery"))?;
        if scenario.options.protect.is_empty() && scenario.options.retain.is_empty() {
            // The stack must still know all that it made.
            self.world.withdraw_foreign();
            self.live = self.world.live();
            let is_locked = self.live.keys().any(|id| id.is_type(LOCKS) && id.scope().as_str() == GROUP);
            let destroy = self.apply("destroy", None, &Mishaps::default()).await?;
            // A lock that is left on the group stops the delete of a deployment stack.
            let stays = scenario.is_native && scenario.releases() && is_locked;
            let expected = if stays { Status::Refused } else { Status::Done };
            require(
                "a stack can be destroyed",
                destroy.status().filter(|it| *it != expected).map(|it| format!("{it:?}")),
            )?;
            self.world.judge_result(None, &destroy.live)?;
        }
        Ok(())
    }
}
