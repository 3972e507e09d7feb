//! Turns desired, recorded and observed resources into ordered steps.
//!
//! Input: the desired graph, the last state, and what Azure reported. Output: a [`Plan`].
//! Nothing here reads a clock, a file or the network, so equal inputs give equal plans. Where the
//! planner needs to know more of Azure, it says so, and is asked again.

mod audit;
mod body;
mod calls;
mod certain;
mod changes;
mod checks;
mod compare;
mod consent;
mod drift;
mod driver;
mod edges;
mod fate;
mod files;
mod findings;
mod fingerprint;
mod foreign;
mod frozen;
mod grants;
mod guards;
mod impact;
mod inline;
mod input;
mod inventory;
mod journal;
mod lower;
mod marks;
mod meanwhile;
mod mentions;
mod model;
mod observed;
mod obstacles;
mod options;
mod order;
mod outsiders;
mod parts;
mod pattern;
mod peers;
mod planner;
mod provenance;
pub mod reason;
mod rotation;
mod rules;
mod secrets;
mod shared;
mod stages;
mod state;
mod submitted;
mod swaps;
mod targets;
mod timing;
mod undo;
mod values;
mod verdict;
mod work;

pub use audit::{audit, audit_merged};
pub use body::{Body, Hidden, Tree, agrees, honours, references, writable};
pub use calls::{Call, is_published};
pub use consent::{Consent, ConsentFlag};
pub use drift::{
    Author, Deviation, DeviationKind, Drift, Unseen, declared_changes, hide_key_like_tags, without_secrets,
};
pub use driver::{DeploymentStack, Driver, StackStatus};
pub use edges::Edges;
pub use grants::{ROLE_ASSIGNMENTS, ROLE_ASSIGNMENTS_VERSION};
pub use guards::GuardSearch;
pub use impact::{Directory, Impact, ImpactKind, Part, fold_impact};
pub use input::{Input, within};
pub use journal::{Record, replay};
pub use marks::Marking;
pub use model::{
    Action, Change, Deployment, Diff, Edge, Kept, NewGroup, Operation, Output, Plan, Stack, Step, StepKind,
    Why, Write,
};
pub use observed::{Denial, Listed, Listing, Observation, Observed, Refusal, Unlisted};
pub use obstacles::{LOCKS, lock_listings};
pub use options::{ActionOnUnmanage, Ignore, OnConflict, OnFailure, OnUndeclared, Options, Purpose};
pub use order::{Dropped, prerequisites};
pub use outsiders::{Declaration, Exemption, File, FileRole, Leaver, Outsiders, Unevaluated};
pub use parts::{Member, Members, StackPart};
pub use pattern::{Pattern, short_name};
pub use peers::{Claim, Peers, Uses};
pub use planner::{Planned, plan};
pub use provenance::{Consented, Made, Origin, OtherSource, Trail};
pub use reason::{Motive, Problem, Reason};
pub use rotation::references_in;
pub use rules::{
    Collision, Cost, Created, Delay, Equal, Frozen, ImpactRule, KeyPart, Meaning, Moving, OnChange, OwnRules,
    Path, Reading, Removal, RuleSet, Rules, Search, TypeRules, Variant,
};
pub use secrets::{Secrets, fill_withheld, has_withheld, refuse_withheld};
pub use stages::{Assignment, Outline, Sequence, Waits, Wave, Workload, add_stage};
pub use state::{Prior, Recorded, State, StateError, Submission, Swap};
pub use targets::narrow;
pub use timing::{Timing, When};
pub use undo::{Before, Lasting, Undo};
pub use values::{Carriage, Defaults, Departures, Loss};
pub use verdict::{Verdict, Verdicts};
