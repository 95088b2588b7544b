//! What the processes of a cluster tell each other when they meet, and must agree on.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::error::ClusterError;

/// What a process says of itself.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Introduction {
    pub(super) process: usize,
    pub(super) peer_timeout: Duration,
    pub(super) settings: Vec<(String, String)>,
}

impl Introduction {
    /// The first setting that differs. Both sides find the same one, and word it alike.
    pub(super) fn difference(&self, other: &Self) -> Option<ClusterError> {
        let pair = if self.process <= other.process { [self, other] } else { [other, self] };
        let mut names = pair.iter().flat_map(|side| &side.settings).map(|(name, _)| name);
        let setting = names.find(|name| self.values(name) != other.values(name))?;
        let values = pair.map(|side| match side.values(setting)[..] {
            [] => (side.process, "(not set)".to_owned()),
            ref values => (side.process, values.join("; ")),
        });
        Some(ClusterError::Different { setting: setting.clone(), values })
    }

    fn values(&self, name: &str) -> Vec<&str> {
        self.settings.iter().filter(|setting| setting.0 == name).map(|setting| setting.1.as_str()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeated_and_absent_settings_are_compared() {
        let side = |process, settings: &[(&str, &str)]| Introduction {
            process,
            peer_timeout: Duration::ZERO,
            settings: settings.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
        };
        let zero = side(0, &[("--when", "a"), ("--when", "b"), ("--by", "k")]);
        assert_eq!(zero.difference(&side(1, &[("--by", "k"), ("--when", "a"), ("--when", "b")])), None);
        let swapped = side(1, &[("--when", "b"), ("--when", "a"), ("--by", "k")]);
        assert!(swapped.difference(&zero).unwrap().to_string().ends_with("process 0: a; b\n  process 1: b; a"));
        let keyless = side(1, &[("--when", "a"), ("--when", "b")]);
        assert!(keyless.difference(&zero).unwrap().to_string().ends_with("process 1: (not set)"));
    }
}
