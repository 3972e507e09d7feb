//! The ARM client, sign-in and Blob state.
//!
//! The client speaks through any [`tendon_ports::Transport`], so the sandbox and Azure run the same
//! polling, paging, retries and pacing. Nothing here knows about templates or plans.

#[cfg(feature = "network")]
mod blob;
#[cfg(feature = "network")]
mod bridge;
mod client;
#[cfg(feature = "network")]
mod elsewhere;
mod endpoint;
#[cfg(feature = "network")]
mod network;
#[cfg(feature = "network")]
mod sign_in;
mod token;

pub use client::{ArmClient, Deadlines, Notice, Settings};
pub use endpoint::{Endpoint, InvalidEndpoint, is_loopback, is_private_channel};
pub use token::{FixedToken, RegistrySignIn, SignInError, Token, TokenSource};
#[cfg(feature = "network")]
pub use {
    blob::BlobStore,
    network::Network,
    sign_in::{Cloud, Connection, Environment, Options},
};
