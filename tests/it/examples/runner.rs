//! Runs an example against a fake, in a home directory of its own.

use std::{fs, process::Command};

use chatmcp::ChatMessage;
use tempfile::TempDir;

use crate::support::*;

pub struct ExampleRunner {
    pub fixture: Fixture,
    pub home: TempDir,
}

impl ExampleRunner {
    pub fn with_messages(count: u64) -> Self {
        Self { fixture: Fixture::with_messages(count), home: TempDir::new().unwrap() }
    }

    pub fn build_command(&self, name: &str, args: &[&str]) -> Command {
        let Fixture { fake, dana, .. } = &self.fixture;
        let mut command = match name {
            "doctor" => build_cli_command(name, self.home.path()),
            _ => build_example_command(name, self.home.path()),
        };
        command
            .args(args)
            .env("CHATMCP_ENDPOINT", fake.endpoint())
            .env("CHATMCP_ACCESS_TOKEN", fake.access_token(dana));
        command
    }

    #[track_caller]
    pub fn run_successfully(&self, name: &str, args: &[&str]) -> String {
        let (succeeded, stdout, stderr) = parse_output(self.build_command(name, args).output());
        assert!(succeeded, "{stderr}");
        stdout
    }

    /// The one line that a failure prints.
    #[track_caller]
    pub fn run_expecting_error(&self, name: &str, args: &[&str]) -> String {
        let (succeeded, _, stderr) = parse_output(self.build_command(name, args).output());
        assert!(
            !succeeded && stderr.lines().count() == 1 && stderr.starts_with("error: "),
            "{stderr}"
        );
        stderr
    }

    pub fn read_exported_bodies(&self) -> Vec<String> {
        parse_bodies(&fs::read_to_string(self.home.path().join("export.jsonl")).unwrap())
    }
}

pub fn parse_bodies(lines: &str) -> Vec<String> {
    lines
        .lines()
        .map(|line| serde_json::from_str::<ChatMessage>(line).unwrap().plaintext_body)
        .collect()
}
