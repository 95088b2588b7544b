//! Named values that the processes of a cluster, and a job and its checkpoint, must share.

/// Each flag and its value. A new flag must be [`NOT_SET`] at its default, or it would refuse older checkpoints.
pub(crate) type Settings = Vec<(String, String)>;

pub(crate) const COMMAND: &str = "the command";
pub(crate) const NOT_SET: &str = "not set";

pub(crate) fn setting(name: &str, value: Option<impl ToString>) -> (String, String) {
    (name.to_owned(), value.map_or_else(|| NOT_SET.into(), |value| value.to_string()))
}
