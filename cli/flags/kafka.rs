//! The flags that say how to reach Kafka.

use std::path::{Path, PathBuf};

use crate::failure::Failure;

#[derive(clap::Args, Clone, Debug, Default)]
pub(super) struct KafkaArgs {
    /// A file of librdkafka's settings, one KEY=VALUE on each line: for TLS and SASL, and for any password
    #[arg(long, value_name = "FILE", help_heading = "Kafka")]
    kafka_config: Option<PathBuf>,
    /// One such setting, as in security.protocol=ssl; may be repeated, and wins over the file
    #[arg(long, value_name = "KEY=VALUE", help_heading = "Kafka")]
    kafka_option: Vec<String>,
}

impl KafkaArgs {
    /// No error repeats a setting, which may be a secret.
    pub(super) fn settings(&self) -> Result<Vec<(String, String)>, Failure> {
        let mut settings = self.kafka_config.as_deref().map_or(Ok(Vec::new()), read_settings)?;
        for option in &self.kafka_option {
            settings.push(setting(option).ok_or_else(|| Failure::Invalid("--kafka-option takes KEY=VALUE".into()))?);
        }
        Ok(settings)
    }
}

fn read_settings(path: &Path) -> Result<Vec<(String, String)>, Failure> {
    let refusal = |problem: String| Failure::Invalid(format!("--kafka-config {}: {problem}", path.display()));
    let text = std::fs::read_to_string(path).map_err(|error| refusal(error.to_string()))?;
    let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim));
    let settings = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
    settings
        .map(|(number, line)| setting(line).ok_or_else(|| refusal(format!("line {number} is not KEY=VALUE"))))
        .collect()
}

fn setting(text: &str) -> Option<(String, String)> {
    let (key, value) = text.split_once('=')?;
    let key = key.trim();
    let is_key = !key.is_empty() && key.chars().all(|letter| letter.is_ascii_alphanumeric() || "._".contains(letter));
    is_key.then(|| (key.to_owned(), value.trim().to_owned()))
}
