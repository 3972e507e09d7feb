//! A failed call to ARM, in one shape whatever shape Azure gave it.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ArmError {
    pub failure: Failure,
    /// The HTTP status of the refusal. An operation that failed after it was accepted has none.
    pub status: Option<u16>,
    /// A 404 that says that the question was wrong, and nothing about what was asked for.
    #[serde(skip)]
    pub is_misdirected: bool,
    pub body: Box<ErrorBody>,
    pub request_id: Option<String>,
}

/// What a failure says about the state of Azure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Failure {
    /// Azure said no, or the request never left. Nothing was changed.
    Refused,
    /// Azure accepted the operation and it ended badly. The resource may exist, in a failed state.
    Failed,
    /// A timeout, a server error or a lost answer: a write may have happened.
    Uncertain,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ErrorBody {
    pub code: String,
    pub message: String,
    pub target: Option<String>,
    pub details: Vec<ErrorBody>,
}

impl ErrorBody {
    /// This error and all those inside it, outermost first.
    pub fn flatten(&self) -> Vec<&ErrorBody> {
        std::iter::once(self).chain(self.details.iter().flat_map(Self::flatten)).collect()
    }
}

impl ArmError {
    /// The code of a write that was accepted, and had not ended by its deadline.
    pub const TIMED_OUT: &str = "OperationTimedOut";
    /// The code of a write whose operation succeeded, and whose resource no read has shown.
    pub const NEVER_APPEARED: &str = "ResourceNeverAppeared";
    /// The request may have arrived, and no whole answer came.
    pub const NO_ANSWER: &str = "NoAnswer";

    pub fn new(failure: Failure, code: impl Into<String>, message: impl Into<String>) -> Self {
        let body = ErrorBody { code: code.into(), message: message.into(), ..ErrorBody::default() };
        Self { failure, status: None, is_misdirected: false, body: Box::new(body), request_id: None }
    }

    /// Whether this code stands at any depth. Outer codes such as `DeploymentFailed` say nothing.
    pub fn has_code(&self, code: &str) -> bool {
        self.body.flatten().iter().any(|body| body.code.eq_ignore_ascii_case(code))
    }

    /// Whether ARM itself says that there is no such thing.
    pub fn is_not_found(&self) -> bool {
        self.status == Some(404) && !self.is_misdirected
    }

    pub fn is_forbidden(&self) -> bool {
        self.status == Some(403)
    }
}

impl fmt::Display for ArmError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all = self.body.flatten().into_iter();
        let lines = all.filter(|body| !body.code.is_empty() || !body.message.is_empty()).map(|body| {
            [body.code.as_str(), body.message.as_str()].join(": ").trim_matches([':', ' ']).to_owned()
        });
        f.write_str(&lines.collect::<Vec<_>>().join("; "))?;
        match &self.request_id {
            Some(id) => write!(f, " (request {id})"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for ArmError {}
