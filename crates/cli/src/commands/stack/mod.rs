//! `tendon stack`: shows stacks, and changes what they own. Nothing here writes to Azure.

mod history;
mod show;

use std::process::ExitCode;

use tendon_arm::{ResourceId, Scope};
use tendon_diagnostics::Diagnostic;
use tendon_engine::{Error, Settings};
use tendon_plan::Stack;

use crate::config::StackName;
use crate::connect::{Access, ConnectionFlags, StackFlags, Stores, block_on};
use crate::project::{Member, Selection};
use crate::render::count;
use crate::report::{self, Usage, printable};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Show stacks, and change what they own
    #[command(subcommand, after_help = "Example:\n  tendon stack show --stack app --sandbox")]
    Stack(Action),
}

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Action {
    /// List the stacks in the state store, and the deployment stacks in Azure
    #[command(after_help = "Example:\n  tendon stack list --sandbox")]
    List(Show),
    /// Show what a stack owns
    #[command(after_help = "Example:\n  tendon stack show --stack app -g demo -o json")]
    Show(Show),
    /// List the kept versions of a stack's state, newest first, with who made each and what it changed
    #[command(after_help = "Example:\n  tendon stack history --stack app --full")]
    History {
        /// Name every change of each version
        #[arg(long)]
        full: bool,
        #[command(flatten)]
        show: Show,
    },
    /// Show the outputs of a stack's last apply
    #[command(after_help = "Example:\n  url=$(tendon stack outputs url --stack app)")]
    Outputs {
        /// Print only this output's value, which a project names `STACK.OUTPUT`; a string comes without quotes
        name: Option<String>,
        #[command(flatten)]
        show: Show,
    },
    /// Make resources the stack's own. Its next apply deletes those that its template does not declare
    #[command(after_help = "Example:\n  tendon stack adopt \"$RESOURCE_ID\" --stack app -g demo")]
    Adopt(Edit),
    /// Make a stack forget resources, and leave them in Azure
    #[command(after_help = "Example:\n  tendon stack detach \"$RESOURCE_ID\" --stack app")]
    Detach(Edit),
    /// Hand resources to another stack, with their children and extensions
    #[command(after_help = "Example:\n  tendon stack move \"$RESOURCE_ID\" --stack app --to network")]
    Move {
        /// The stack that takes them; it is created if need be
        #[arg(long, value_name = "NAME")]
        to: StackName,
        /// The id of that stack's scope [default: its scope in the project, else the same]
        #[arg(long, value_name = "ID", value_parser = scope)]
        to_scope: Option<Scope>,
        #[command(flatten)]
        edit: Edit,
    },
    /// Break the lock of a run that is surely dead. A live run stops before its next write
    #[command(after_help = "Example:\n  tendon stack unlock --stack app -g demo")]
    Unlock(Which),
}

#[derive(clap::Args)]
pub struct Which {
    #[command(flatten)]
    stack: StackFlags,
    #[command(flatten)]
    connection: ConnectionFlags,
}

#[derive(clap::Args)]
pub struct Show {
    /// The format
    #[arg(short, long, value_name = "FORMAT", value_enum, ignore_case = true, default_value_t = Format::Text)]
    output: Format,
    #[command(flatten)]
    which: Which,
}

#[derive(clap::Args)]
pub struct Edit {
    /// The resources, by id
    #[arg(required = true, value_name = "ID")]
    ids: Vec<ResourceId>,
    #[command(flatten)]
    which: Which,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

fn scope(text: &str) -> Result<Scope, tendon_arm::InvalidId> {
    ResourceId::parse(text)?.try_into()
}

impl Command {
    #[inline(never)]
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let Self::Stack(action) = self;
        let (which, access) = match &action {
            Action::List(show)
            | Action::Show(show)
            | Action::History { show, .. }
            | Action::Outputs { show, .. } => (&show.which, Access::Read),
            Action::Adopt(edit) | Action::Detach(edit) | Action::Move { edit, .. } => {
                (&edit.which, Access::Write)
            }
            Action::Unlock(which) => (which, Access::Read),
        };
        let ended = if let Action::List(show) = &action {
            block_on(show.list(&which.connection.open(access)?))
        } else {
            let mut selection = Selection::open(&which.connection, &which.stack, None, access)?;
            if let Action::Move { to, .. } = &action {
                selection.load_if_possible(|member| member.is_selected || member.is_named(&to.0));
            } else {
                selection.load_if_possible(|member| member.is_selected);
            }
            block_on(action.run(&selection))
        };
        ended.map_err(|error| {
            error.downcast::<Error>().map_or_else(|other| other, |known| known.diagnostic().into())
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

impl Action {
    async fn run(&self, selection: &Selection) -> anyhow::Result<()> {
        let all: Vec<(&Member, Stack)> = selection.members.iter().zip(selection.stacks().await?).collect();
        let selected: Vec<(&Member, Stack)> = all.iter().filter(|(it, _)| it.is_selected).cloned().collect();
        let only = || match selected.as_slice() {
            [(member, stack)] => Ok((&member.session.engine, stack)),
            _ => Err(Usage(Diagnostic::error("this takes one stack").help("name it with `--stack NAME`"))),
        };
        let settings =
            |operation| Settings { trail: selection.trail(), ..selection.session.settings(operation) };
        let resources = |edit: &Edit| count(edit.ids.len(), "resource");
        let done = match self {
            Self::List(show) => return show.list(&selection.session).await,
            Self::Show(show) => return show.each(&selected, show::state).await,
            Self::History { full, show } => {
                return show
                    .each(&selected, async |member, stack| history::page(member, &stack, *full).await)
                    .await;
            }
            Self::Outputs { name: None, show } => return show.each(&selected, show::outputs).await,
            Self::Outputs { name: Some(name), show } => {
                let of_stack = name.rsplit_once('.').and_then(|(stack, name)| {
                    selected.iter().find(|(member, _)| member.is_named(stack)).map(|it| (it, name))
                });
                let ((member, stack), name) = match of_stack {
                    Some(found) => found,
                    None => only().map(|_| (&selected[0], name.as_str()))?,
                };
                return show.print(show::output(member, stack.clone(), name).await?);
            }
            Self::Adopt(edit) => {
                let (engine, stack) = only()?;
                engine.adopt(stack, &edit.ids, &settings("stack adopt")).await?;
                format!(
                    "Stack {} in {} adopted {}. Its next apply deletes what its template does not declare.",
                    stack.name,
                    stack.scope,
                    resources(edit)
                )
            }
            Self::Detach(edit) => {
                let (engine, stack) = only()?;
                engine.detach(stack, &edit.ids, &settings("stack detach")).await?;
                format!(
                    "Stack {} let go of {}. Its next apply adopts what its template still declares.",
                    stack.name,
                    resources(edit)
                )
            }
            Self::Move { to, to_scope, edit } => {
                let (engine, from) = only()?;
                let listed = all.iter().find(|(member, _)| to_scope.is_none() && member.is_named(&to.0));
                let to = listed.map(|(_, stack)| stack.clone()).unwrap_or_else(|| Stack {
                    name: to.0.clone(),
                    scope: to_scope.clone().unwrap_or_else(|| from.scope.clone()),
                });
                let homes = [
                    (from, &selected[0].0.session),
                    (&to, listed.map_or(&selected[0].0.session, |it| &it.0.session)),
                ];
                let engine = tendon_engine::Engine { store: Stores::of(homes.into_iter()), ..engine.clone() };
                let moved = engine.transfer(from, &to, &edit.ids, &settings("stack move")).await?;
                format!(
                    "Moved {} to stack {} in {}. Move the declarations before either is applied.",
                    count(moved, "resource"),
                    to.name,
                    to.scope
                )
            }
            Self::Unlock(_) => {
                for (member, stack) in &selected {
                    let said = match member.session.engine.unlock(stack).await? {
                        Some(holder) => format!(
                            "Broke the lock of {} (`{}`, since {:.0}).",
                            holder.who, holder.operation, holder.since
                        ),
                        None => "The stack was not locked.".to_owned(),
                    };
                    let whose = if selected.len() > 1 { format!("{}: ", member.name) } else { String::new() };
                    report::message(printable(&(whose + &said)));
                }
                return Ok(());
            }
        };
        report::message(printable(&done));
        Ok(())
    }
}
