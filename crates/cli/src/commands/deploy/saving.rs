//! What is saved of a run, and the run that a saved plan gives.

use std::path::{Path, PathBuf};

use serde_json::json;
use tendon_arm::same_name;
use tendon_diagnostics::Diagnostic;
use tendon_engine::{Link, ProjectStack, SavedAs};
use tendon_expand::Request;
use tendon_load::Loader;
use tendon_plan::{Options, Plan, Stack};

use super::{RunFlags, WriteFlags};
use crate::connect::{Access, ConnectionFlags, STATE_KEY, Session, trail};
use crate::project::{Prepared, SourceFlags, Sources, load_again};
use crate::report;
use crate::saved::{Inputs, SavedLink, SavedPlan, SavedRun, SavedStack, Share};

/// Refuses an `--out` that would take the place of something precious.
pub(super) fn check_out(out: &Path, inputs: &[PathBuf]) -> anyhow::Result<()> {
    let Ok(found) = out.symlink_metadata() else { return Ok(()) };
    anyhow::ensure!(found.is_file(), "`--out` takes a plain file, and `{}` is not one", out.display());
    let existing = fs_err::canonicalize(out)?;
    let is_input = inputs.iter().any(|input| input.canonicalize().is_ok_and(|input| input == existing));
    anyhow::ensure!(!is_input, "`--out` would overwrite `{}`, which the plan is made from", out.display());
    Ok(())
}

pub(super) fn save(run: &Prepared, plan: &Plan, out: &Path) -> anyhow::Result<()> {
    let (project, session) = (&run.project, &run.sessions[0]);
    let save = |(position, (own, sources)): (usize, (&ProjectStack, &Sources))| {
        // A destroy needs the templates of the stacks that stay, which may declare what it deletes.
        let request = if project.is_destroy && own.is_selected { None } else { own.request.as_ref().ok() };
        let link = |it: &Link| SavedLink {
            parameter: it.parameter.clone(),
            stack: it.stack.clone(),
            output: it.output.clone(),
        };
        let saved = SavedStack {
            name: Some(own.name.clone()),
            position,
            location: request.and_then(|request| request.context.location.clone()),
            options: own.options.clone(),
            driver: own.settings.driver,
            stack_settings: own.settings.stack.clone(),
            links: own.inputs.iter().map(link).collect(),
            after: own.after.iter().map(|(name, _)| name.clone()).collect(),
            origin: own.origin.clone(),
            inputs: request.map(|request| Inputs::of(request, &sources.file, &sources.values)),
        };
        (own.stack.clone(), saved)
    };
    let stacks: Vec<_> = project.stacks.iter().zip(&run.sources).enumerate().map(save).collect();
    let is_seeded = |(own, (_, saved)): (&ProjectStack, &(Stack, SavedStack))| {
        own.is_selected
            && own.settings.pepper.is_empty()
            && saved.inputs.as_ref().is_some_and(|it| it.derives_a_secret)
    };
    if project.stacks.iter().zip(&stacks).any(is_seeded) {
        let warning =
            Diagnostic::warning("a secret is made by `newGuid()`, which the saved plan's seed decides")
                .code("seeded-secret");
        report::diagnostic(
            &warning.help(format!("set `{STATE_KEY}`, so that the file alone does not give the value")),
        );
    }
    let saved = SavedRun {
        version: SavedRun::VERSION,
        target: session.target.clone(),
        pins: run.pins,
        environment: session.environment().map(str::to_owned),
        destroy: project.is_destroy,
        others: Vec::new(),
    };
    SavedPlan::write(plan, saved, stacks, run.is_list, out)
}

pub(super) fn restore(
    plan: SavedPlan,
    source: &SourceFlags,
    writes: &WriteFlags,
    flags: &RunFlags,
) -> anyhow::Result<Prepared> {
    let SavedPlan { mut run, shares, is_list } = plan;
    let sessions = open(&run, &shares, &flags.connection)?;
    let alone = shares.len() == 1;
    check_fit(&sessions[0], &run, &shares, writes, flags)?;
    if !alone {
        let templates: Vec<_> =
            shares.iter().filter_map(|it| Some((it.name(), it.saved.inputs.as_ref()?.template()))).collect();
        source.check_taken(templates.iter().map(|(name, template)| (*name, template)))?;
    }
    let folder = Path::new(".").join(&sessions[0].config.folder);
    let (trail, operation) = (trail::of(&folder), if run.destroy { "destroy" } else { "apply" });
    let (pins, selected) = (run.pins, shares.len());
    let all = shares.into_iter().chain(run.others.drain(..)).zip(sessions).enumerate();
    let mut stacks = Vec::new();
    for (index, (share, session)) in all {
        let (name, is_selected) = (share.name().to_owned(), index < selected);
        let Share { stack, serial, fingerprint, existing, saved } = share;
        let mut own = Prepared::stack(&session, &name, stack, pins, operation);
        let link = |it: SavedLink| Link {
            parameter: it.parameter,
            stack: it.stack,
            output: it.output,
            location: None,
        };
        own.inputs = saved.links.into_iter().map(link).collect();
        own.after = saved.after.into_iter().map(|name| (name, None)).collect();
        let context = session.context(&own.stack.name, own.stack.scope.clone(), saved.location);
        if let Some(inputs) = saved.inputs {
            let (template, parameters) = match is_selected {
                true => with_secrets(inputs, &own, source, alone)?,
                false => inputs.restore_partly(|file, files| Ok(Loader::disk().load_partly(file, files)?)),
            };
            own.request = Ok(Request { template, parameters, context });
        }
        (own.is_selected, own.origin, own.options) = (is_selected, saved.origin, saved.options);
        (own.settings.driver, own.settings.stack) = (saved.driver, saved.stack_settings);
        let (options, config) = (&mut own.options, &session.config);
        options.has_first_fingerprint = run.version == 1;
        // What has been marked since the plan was made is safe from it too.
        for (saved, now) in [(&mut options.protect, &config.protect), (&mut options.retain, &config.retain)] {
            let new: Vec<_> = now.iter().filter(|pattern| !saved.contains(pattern)).cloned().collect();
            saved.extend(new);
        }
        // These change nothing of what the plan does, so they may still be given.
        options.delete_data.extend(flags.consent.delete_data.iter().chain(&config.delete_data).cloned());
        options.max_deletes = writes.max_deletes.or(options.max_deletes).or(config.max_deletes);
        flags.checks.add_to(&mut own, config);
        own.settings.existing = existing;
        own.settings.saved = is_selected.then_some(SavedAs { serial, fingerprint });
        own.settings.trail = Some(trail.clone());
        stacks.push((saved.position, (own, session, Sources::default())));
    }
    stacks.sort_by_key(|(position, _)| *position);
    Ok(Prepared::new(stacks.into_iter().map(|(_, it)| it).collect(), run.destroy, pins, is_list))
}

/// A session for each stack of the plan, and then for each other. Today's file says where their states are.
fn open(run: &SavedRun, shares: &[Share], connection: &ConnectionFlags) -> anyhow::Result<Vec<Session>> {
    let mut connection = connection.clone();
    let file = crate::config::ConfigFile::load(connection.config.as_deref())?;
    if let Some(planned) = &run.environment {
        if connection.env.as_ref().is_some_and(|given| given != planned) {
            return Err(differs(format!("the plan was made with `--env {planned}`")));
        }
        connection.env = file.environments().next().map(|_| planned.clone());
    }
    let file = connection.checked(file)?;
    let (environment, mut configs) = (connection.env.as_deref(), Vec::new());
    for share in shares.iter().chain(&run.others) {
        let listed = Some(share.name()).filter(|name| file.stacks(environment).contains_key(name));
        configs.push(file.config(environment, listed)?);
    }
    let first = connection.open_with(file, configs[0].clone(), Access::Write)?;
    let mut sessions: Vec<Session> = Vec::new();
    for config in configs {
        let session = first.beside(config, sessions.iter().chain([&first]))?;
        sessions.push(
            session
                .ok_or_else(|| differs("a stack of the plan is now deployed to another Azure".to_owned()))?,
        );
    }
    Ok(sessions)
}

fn with_secrets(
    inputs: Inputs,
    own: &ProjectStack,
    source: &SourceFlags,
    alone: bool,
) -> anyhow::Result<(tendon_arm::Template, tendon_expand::Parameters)> {
    let template = inputs.template();
    let values = source.values_for(&own.name, alone)?.fit_for(&template);
    let given = Loader::disk().parameters(&template, &values)?;
    let linked: Vec<&str> = own.inputs.iter().map(|link| link.parameter.as_str()).collect();
    // The values of `-p` may be what a `.bicepparam` file needs to compile.
    inputs.restore(given, |file, files| {
        load_again(file, &[files, &values].concat(), &linked, source.no_restore)
    })
}

fn differs(message: String) -> anyhow::Error {
    Diagnostic::error(message)
        .code("plan-differs")
        .help("leave such flags out, or make the plan again")
        .into()
}

/// Flags may repeat what the plan was made with, but not differ from it.
fn check_fit(
    session: &Session,
    run: &SavedRun,
    shares: &[Share],
    writes: &WriteFlags,
    flags: &RunFlags,
) -> anyhow::Result<()> {
    if session.target != run.target {
        let error =
            Diagnostic::error(format!("the plan was made for {}, not for {}", run.target, session.target))
                .code("plan-differs");
        return Err(error.help(format!("pass `{}`, or make the plan again", run.target.flag())).into());
    }
    let named = &flags.stack.stack;
    let is_it =
        |share: &Share, name: &str| same_name(name, share.name()) || same_name(name, &share.stack.name);
    let is_same_set = shares.iter().all(|share| named.iter().any(|name| is_it(share, &name.0)))
        && named.iter().all(|name| shares.iter().any(|share| is_it(share, &name.0)));
    if !named.is_empty() && !is_same_set {
        let planned: Vec<String> = shares.iter().map(|share| format!("--stack {}", share.name())).collect();
        return Err(differs(format!("the plan was made with `{}`", planned.join(" "))));
    }
    for Share { stack, saved, .. } in shares {
        let (id, scope) = (stack.scope.id(), &flags.stack.scope);
        let management_group = id.subscription().is_none().then(|| id.name());
        // Only `az` knows which id a subscription's name stands for, and the plan's own id is what is used.
        let subscription =
            flags.connection.subscription.as_deref().filter(|it| uuid::Uuid::try_parse(it).is_ok());
        let location = saved
            .location
            .as_deref()
            .or(session.is_sandbox().then_some(tendon_expand::Context::FIXED_LOCATION));
        let pairs = [
            ("--subscription", subscription.filter(|_| id.subscription().is_some()), id.subscription()),
            ("-g", scope.resource_group.as_deref(), id.resource_group()),
            ("-m", scope.management_group.as_deref(), management_group),
            ("-l", scope.location.as_deref(), location),
        ];
        // Among several stacks, a flag is for those that have such a scope.
        let is_other = |(_, given, planned): &&(_, Option<&str>, Option<&str>)| {
            given.is_some_and(|given| planned.map_or(shares.len() == 1, |planned| !same_name(given, planned)))
        };
        let asked = (
            Options {
                delete_data: saved.options.delete_data.clone(),
                ..flags.consent.over(saved.options.clone())
            },
            flags.driver.over(saved.driver, saved.stack_settings.clone()),
        );
        let same_options = writes.redeploy.iter().all(|it| saved.options.redeploy.contains(it))
            && (flags.target.is_empty() || flags.target == saved.options.targets)
            && json!(asked) == json!((&saved.options, (saved.driver, &saved.stack_settings)));
        return Err(differs(match pairs.iter().find(is_other) {
            Some((flag, _, Some(planned))) => format!("the plan was made with `{flag} {planned}`"),
            Some((flag, _, None)) => format!("the plan was made without `{flag}`"),
            None if same_options => continue,
            None => "the plan was made with other flags for what may be done, or for the deployment stack"
                .to_owned(),
        }));
    }
    Ok(())
}
