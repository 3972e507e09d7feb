//! A local Azure Resource Manager over SQLite.
//!
//! Input: HTTP requests, through [`Sandbox::handle`] or as a [`tendon_ports::Transport`]. Output: what ARM and
//! its providers would answer. Nothing here knows the planner or its rules: if both read one table, a wrong row
//! would pass every test. A refusal whose real code is not known has one that starts with `Sandbox`.
//!
//! A request passes `exchange` (sign-in, throttling, faults, the log), then the groups in `routes`. Resources
//! are written and removed in `lifecycle`, which asks `rules` what Azure would refuse and `catalog` what a
//! provider adds.
//!
//! ```
//! use serde_json::json;
//! use tendon_sandbox::{Fault, SUBSCRIPTION, Sandbox};
//!
//! let sandbox = Sandbox::in_memory();
//! let group = format!("/subscriptions/{SUBSCRIPTION}/resourceGroups/demo");
//! sandbox.seed(&group.parse()?, json!({}))?;
//! sandbox.fail(Fault::refuse("DELETE", "*/demo", 403, "AuthorizationFailed").once())?;
//! let answer = sandbox.call("DELETE", &format!("{group}?api-version=2024-11-01"), None);
//! assert_eq!((answer.status, answer.code()), (403, "AuthorizationFailed"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod answer;
mod call;
mod catalog;
mod clock;
mod control;
mod database;
mod deploy;
mod exchange;
mod faults;
mod generate;
mod lifecycle;
mod log;
mod operations;
mod path;
mod placeholders;
mod regions;
mod reply;
mod resource;
mod routes;
mod rules;
mod sandbox;
mod settings;
mod stack;
mod store;
mod throttle;
mod together;
mod world;

pub use answer::Answer;
pub use control::Stored;
pub use faults::{Chaos, Effect, Fault};
pub use log::LogEntry;
pub use resource::Origin;
pub use sandbox::{Sandbox, SandboxError};
pub use settings::{Latency, Settings, TypeSeed};

/// Where the embedded sandbox pretends to be. `.invalid` never resolves, so nothing sent there can leave.
pub const ENDPOINT: &str = "https://management.sandbox.invalid";
pub const SUBSCRIPTION: &str = "00000000-0000-0000-0000-000000000001";
pub const TENANT: &str = "00000000-0000-0000-0000-000000000002";
/// The `oid` in [`TOKEN`].
pub const PRINCIPAL: &str = "00000000-0000-0000-0000-000000000003";
/// It holds [`SUBSCRIPTION`], and lies under the tenant's root group.
pub const MANAGEMENT_GROUP: &str = "mg";
pub const REGION: &str = "westeurope";
/// An unsigned JWT for [`PRINCIPAL`] in [`TENANT`]. The sandbox accepts any bearer token.
pub const TOKEN: &str = "eyJhbGciOiJub25lIiwidHlwIjoiSldUIn0.eyJvaWQiOiIwMDAwMDAwMC0wMDAwLTAwMDAtMDAwMC0wMDAwMDAwMDAwMDMiLCJ0aWQiOiIwMDAwMDAwMC0wMDAwLTAwMDAtMDAwMC0wMDAwMDAwMDAwMDIiLCJ1cG4iOiJ1c2VyQHNhbmRib3guaW52YWxpZCIsImV4cCI6NDEwMjQ0NDgwMH0.c2FuZGJveA";
