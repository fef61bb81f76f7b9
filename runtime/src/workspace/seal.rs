//! The protected files at one moment.

use serde::{Deserialize, Serialize};

use super::{store::ObjectId, tree::SnapshotId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Seal {
    pub snapshot: SnapshotId,
    record: ObjectId,
}
