//! From a passing run to a commit on a branch, and on to a pull request.
//!
//! The commit is built from the snapshot that the run verified. [`start`] and [`resume`] deliver from the run's own
//! checkout, and [`PassedBundle::publish`] from another one, which needs only the run's bundle.

mod branch;
mod call;
mod checkout;
mod commit;
mod error;
mod forge;
mod own;
mod publish;
mod push;
mod stopped;

pub(super) use self::{call::unless_interrupted, checkout::Checkout};
pub use self::{
    call::without_logins,
    error::DeliveryError,
    own::{patch, resume, start},
    publish::{PassedBundle, Publication},
};
use self::{error::Result, forge::Proposal};
use crate::record::{Delivery, Destination, State, views};

/// What the names of runs' branches start with, unless a person gives another.
pub const BRANCH_PREFIX: &str = "skillrun/";
/// Who commits where git knows nobody.
pub const DEFAULT_NAME: &str = "skillrun";
pub const DEFAULT_EMAIL: &str = "skillrun@localhost";

/// What a person asked for, with `--branch` and `--pr`.
#[derive(Debug, Clone, Default)]
pub struct Flags {
    /// None is a name made from the skill and its inputs.
    pub branch: Option<String>,
    /// Whether to push, and open a pull request.
    pub pr: bool,
}

/// Pushes the commit, and opens its request if the destination asks for one. `delivery` says how far that got.
async fn send(
    checkout: &Checkout,
    state: &State,
    destination: &Destination,
    commit: &str,
    delivery: &mut Delivery,
) -> Result<()> {
    let proposal = Proposal {
        destination,
        title: views::request_title(state),
        text: views::summary(state),
    };
    let forge = if destination.pr {
        checkout.forge()
    } else {
        Ok(None)
    };
    let known = forge.iter().flatten();
    let options: Vec<_> = known
        .flat_map(|forge| forge.push_options(&proposal))
        .collect();
    // The push comes first, since the change is then safe whatever the forge does.
    let pushed = push::push(checkout, &destination.branch, commit, &options).await?;
    delivery.commit = Some(pushed.commit.clone());
    delivery.pushed = true;
    if let Some(forge) = forge? {
        let url = forge.propose(&checkout.host, &proposal, &pushed.commit, &pushed.messages);
        delivery.url = url.await?;
    }
    Ok(())
}
