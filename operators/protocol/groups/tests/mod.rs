mod answering;
mod costs;
mod oracle;
mod proving;
mod resuming;
mod tracing;
