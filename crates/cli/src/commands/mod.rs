//! The commands, in groups.
//!
//! A group builds the arguments only of the command that is run, which saves a quarter of the start-up. So a doc comment
//! on a struct of arguments would replace the help of its command: those take plain comments.
//!
//! The groups that talk to Azure keep futures of up to 190 kB on the stack. Their `run` is never inlined, or every
//! other command would touch that much as it starts.

pub mod bicep;
mod build;
mod check;
mod deploy;
mod gitops;
mod lint;
mod sandbox;
mod setup;
mod shake;
mod stack;
mod template;
mod tools;
mod types;

use std::process::ExitCode;

pub(crate) use build::files::replace as replace_file;

/// Takes Azure from what a repository declared yesterday to what it declares today, in an order that works.
#[derive(clap::Parser)]
#[command(name = "tendon", version, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Trace each request, retry and wait on stderr, with no token or secret
    #[arg(long, global = true, display_order = 900)]
    debug: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    #[command(flatten)]
    Deploy(Box<deploy::Command>),
    #[command(flatten)]
    Stack(Box<stack::Command>),
    #[command(flatten)]
    Build(Box<build::Command>),
    #[command(flatten)]
    Check(Box<check::Command>),
    #[command(flatten)]
    Lint(Box<lint::Command>),
    #[command(flatten)]
    Tools(Box<tools::Command>),
    #[command(flatten)]
    Types(Box<types::Command>),
    #[command(flatten)]
    Shake(Box<shake::Command>),
    #[command(flatten)]
    Template(Box<template::Command>),
    #[command(flatten)]
    Gitops(Box<gitops::Command>),
    #[command(flatten)]
    Sandbox(Box<sandbox::Command>),
    #[command(flatten)]
    Setup(Box<setup::Command>),
}

impl Cli {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        crate::console::trace::install(self.debug);
        match self.command {
            Command::Deploy(command) => command.run(),
            Command::Stack(command) => command.run(),
            Command::Build(command) => command.run(),
            Command::Check(command) => command.run(),
            Command::Lint(command) => command.run(),
            Command::Tools(command) => command.run(),
            Command::Types(command) => command.run(),
            Command::Shake(command) => command.run(),
            Command::Template(command) => command.run(),
            Command::Gitops(command) => command.run(),
            Command::Sandbox(command) => command.run(),
            Command::Setup(command) => command.run(),
        }
    }
}
