//! `kafka://HOST:PORT[,HOST:PORT...]/TOPIC[/PARTITION]`

use std::fmt;
use std::path::{Path, PathBuf};

use crate::failure::Failure;

const SCHEME: &str = "kafka://";
const LONGEST_TOPIC: usize = 249;

/// Whether an input's name is meant as an address, however badly it is written.
pub(crate) fn is_kafka(name: &Path) -> bool {
    name.as_os_str().as_encoded_bytes().starts_with(SCHEME.as_bytes())
}

/// Its parts hold only printable ASCII, and no secret.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::input) struct Address {
    pub brokers: String,
    pub topic: String,
    /// `None` for all of them.
    pub partition: Option<i32>,
}

impl Address {
    /// The error does not repeat the name, which may hold a password.
    pub(in crate::input) fn parse(name: &Path) -> Result<Self, Failure> {
        name.to_str().and_then(Self::of_text).ok_or_else(|| {
            Failure::Invalid(format!(
                "write a Kafka input as {SCHEME}HOST:PORT/TOPIC, or with /PARTITION added for just one\n\
                 A user name, a password and other settings go in --kafka-config."
            ))
        })
    }

    fn of_text(text: &str) -> Option<Self> {
        let is_made_of = |text: &str, signs: &str| {
            !text.is_empty() && text.chars().all(|letter| letter.is_ascii_alphanumeric() || signs.contains(letter))
        };
        let mut parts = text.strip_prefix(SCHEME)?.trim_end_matches('/').split('/');
        let brokers = parts.next().filter(|brokers| is_made_of(brokers, "._-:,[]"))?;
        let topic = parts.next().filter(|topic| is_made_of(topic, "._-") && topic.len() <= LONGEST_TOPIC)?;
        let partition = match parts.next() {
            Some(number) => Some(number.parse().ok().filter(|&number| number >= 0)?),
            None => None,
        };
        parts.next().is_none().then(|| Self { brokers: brokers.into(), topic: topic.into(), partition })
    }

    /// The input's name for one of its partitions.
    pub(in crate::input) fn path_of(&self, partition: i32) -> PathBuf {
        Self { partition: Some(partition), ..self.clone() }.to_string().into()
    }

    /// Whether it stands for a partition, if the brokers of the two are of one cluster.
    pub(in crate::input) fn covers(&self, partition: &Self) -> bool {
        self.topic == partition.topic && self.partition.is_none_or(|only| partition.partition == Some(only))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{SCHEME}{}/{}", self.brokers, self.topic)?;
        self.partition.map_or(Ok(()), |partition| write!(f, "/{partition}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_shown_as_it_is_written() {
        for text in ["kafka://a:9092/loads", "kafka://a:1,[::1]:2/web.logs-2/17"] {
            assert_eq!(Address::of_text(text).unwrap().to_string(), text);
        }
    }

    #[test]
    fn a_bad_address_is_refused_without_being_repeated() {
        for rest in ["a:1", "a:1/", "/t", "a/t/x", "a/t/-1", "a/t/1/2", "a/t?sasl.password=sesame", "me:sesame@a/t"] {
            let refusal = Address::parse(Path::new(&format!("kafka://{rest}"))).unwrap_err().to_string();
            assert!(refusal.contains("HOST:PORT/TOPIC") && !refusal.contains("sesame"), "{rest}");
        }
    }
}
