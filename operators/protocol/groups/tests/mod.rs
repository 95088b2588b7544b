mod answering;
mod costs;
mod oracle;
mod resuming;
