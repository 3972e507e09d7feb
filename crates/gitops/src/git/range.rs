//! Which commits a run goes from and to.

use tendon_diagnostics::Diagnostic;

use super::progress::Marks;
use super::pulls::{self, Pulled};
use super::{BASELINE_HELP, Progress, Repository, Snapshot, short};
use crate::Code;

pub(crate) struct Range {
    /// `None` is the emptiness before the first commit.
    pub base: Option<String>,
    pub head: String,
    pub marks: Marks,
    /// Whether the range covers all since the last push, so that success may be recorded.
    pub advances: bool,
    /// Whether the head lacks the last push, and no `--base` says that this is meant.
    lags: bool,
    /// What Azure may hold: the base, then each failed push since. All have the later pulls worked in.
    pub olds: Vec<Old>,
    pub new: Snapshot,
    pub pulled: Pulled,
    /// The messages of the commits in the range.
    pub messages: Vec<String>,
    pub warnings: Vec<Diagnostic>,
}

pub(crate) struct Old {
    pub commit: Option<String>,
    pub snapshot: Snapshot,
}

impl Range {
    /// Whether a push of this head was begun before.
    pub(crate) fn is_second_try(&self) -> bool {
        self.marks.attempted.contains(&self.head)
    }

    pub(crate) fn find(progress: &Progress, base: Option<&str>, head: &str) -> Result<Self, Diagnostic> {
        let repository = &progress.repository;
        let head = required(repository, head)?;
        let marks = progress.marks()?;
        let mut warnings = Vec::new();
        let shared = marks.pushed.as_deref().map(|pushed| since_push(repository, pushed, &head)).transpose();
        let (start, advances, lags) = match (base, shared) {
            (Some(base), shared) => {
                let start = given(repository, base, &head, &mut warnings)?;
                let is_behind = matches!(shared, Ok(Some(Start::Fork(ref fork))) if *fork == head);
                // A record that has no history in common with the head says nothing about it.
                let is_void = shared.is_err() && !repository.is_shallow()?;
                let uncovered = marks.pushed.as_ref().filter(|&it| !is_void && *it != start && *it != head);
                warnings.extend(uncovered.map(|pushed| not_recorded(base, pushed)));
                (Some(start), !is_behind && uncovered.is_none(), is_behind)
            }
            (None, shared) => match shared? {
                None => (parent(repository, &head)?, true, false),
                Some(Start::Pushed(pushed)) => (pushed, true, false),
                Some(Start::Fork(fork)) => (Some(fork), false, true),
            },
        };
        let attempted = if advances { &marks.attempted[..] } else { &[] };
        let new = Snapshot::of(repository, &head)?;
        let (mut olds, mut pulled, mut messages) = (Vec::new(), None, Vec::new());
        for commit in std::iter::once(start.clone()).chain(attempted.iter().cloned().map(Some)) {
            let commits = pulls::commits(repository, commit.as_deref(), &head)?;
            let mut snapshot = new.at(commit.as_deref())?;
            let replayed = pulls::replay(repository, &commits, &mut snapshot)?;
            pulled.get_or_insert(replayed);
            messages.extend(commits.into_iter().map(|commit| commit.message));
            olds.push(Old { commit, snapshot });
        }
        let pulled = pulled.unwrap_or_default();
        warnings.extend(pulled.overwritten.iter().map(|path| {
            Code::EditReplacedByPull
                .warning(format!("a pull replaced an edit of `{path}` that was never pushed"))
                .help("make the edit again if it is still wanted")
        }));
        Ok(Self { base: start, head, marks, advances, lags, olds, new, pulled, messages, warnings })
    }

    /// Refuses a head that would undo commits which were pushed.
    pub(crate) fn check_pushable(&self) -> Result<(), Diagnostic> {
        match &self.marks.pushed {
            Some(pushed) if self.lags && self.base.as_ref() != Some(&self.head) => Err(Code::HeadBehind
                .error(format!(
                    "{} does not contain {}, the commit that was pushed last",
                    short(&self.head),
                    short(pushed)
                ))
                .help(format!(
                    "merge it first; after a rewrite of history, pass `--base {}`; or, {BASELINE_HELP}",
                    short(pushed)
                ))),
            _ => Ok(()),
        }
    }
}

enum Start {
    Pushed(Option<String>),
    /// The head lacks the last push, and left its line here.
    Fork(String),
}

fn since_push(repository: &Repository, pushed: &str, head: &str) -> Result<Start, Diagnostic> {
    match repository.merge_base(pushed, head)? {
        Some(fork) if fork == pushed => Ok(Start::Pushed(Some(fork))),
        Some(fork) => Ok(Start::Fork(fork)),
        None if repository.bytes(&["ls-tree", pushed])?.is_empty() => {
            if repository.is_shallow()? {
                Err(too_shallow("the first commit"))
            } else {
                Ok(Start::Pushed(None))
            }
        }
        None if repository.is_shallow()? => Err(too_shallow("the commits since the last push")),
        None => Err(Code::BaseUnknown
            .error(format!("the last push has no history in common with {}", short(head)))
            .help(format!("name the commit that Azure matches with `--base`; or, {BASELINE_HELP}"))),
    }
}

fn given(
    repository: &Repository,
    base: &str,
    head: &str,
    warnings: &mut Vec<Diagnostic>,
) -> Result<String, Diagnostic> {
    let commit = required(repository, base)?;
    match repository.merge_base(&commit, head)? {
        Some(fork) if fork == commit => {}
        None if repository.is_shallow()? => return Err(too_shallow(&format!("the commits since `{base}`"))),
        _ => warnings.push(Code::BaseNotAncestor.warning(format!(
            "`{base}` is not an ancestor of {}, so what only it has counts as removed",
            short(head)
        ))),
    }
    Ok(commit)
}

fn not_recorded(base: &str, pushed: &str) -> Diagnostic {
    let pushed = short(pushed);
    Code::PushNotRecorded
        .warning(format!("a push from `{base}` is not recorded, since the last one ended at {pushed}"))
        .note(format!("the next push without `--base` covers all since {pushed}"))
        .help(format!("to give up what lies between, run `tendon push --baseline --head {base}` first"))
}

fn parent(repository: &Repository, head: &str) -> Result<Option<String>, Diagnostic> {
    let parent = repository.commit_named(&format!("{head}^"))?;
    // A shallow clone hides the parents of its oldest commit, but the object itself still names them.
    let names_parent = |object: String| object.lines().nth(1).is_some_and(|line| line.starts_with("parent "));
    if parent.is_none() && names_parent(repository.text(&["cat-file", "commit", head])?) {
        return Err(too_shallow(&format!("the commit before {}", short(head))));
    }
    Ok(parent)
}

pub(super) fn required(repository: &Repository, revision: &str) -> Result<String, Diagnostic> {
    match repository.commit_named(revision)? {
        Some(commit) => Ok(commit),
        None if repository.is_shallow()? => Err(too_shallow(&format!("`{revision}`"))),
        None => Err(Diagnostic::error(format!("`{revision}` names no commit in this repository"))),
    }
}

fn too_shallow(missing: &str) -> Diagnostic {
    Code::BaseUnknown
        .error(format!("this clone is shallow and lacks {missing}"))
        .help("run `git fetch --unshallow`, or check out with a fetch depth of 0")
}
