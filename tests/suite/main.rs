//! Tests that drive the real binary, in a sealed environment, against a stand-in provider.

// A panic in a helper is a failed test.
#![allow(clippy::unwrap_used, clippy::panic)]

mod dashboard;
#[cfg(unix)]
mod fake_agent;
mod jobs;
mod latch;
mod lives;
#[cfg(unix)]
mod mcp_client;
mod pdf;
mod process;
#[cfg(unix)]
mod real_clis;
mod receiver;
mod repository;
mod sandbox;
mod stand_in;
#[cfg(all(unix, feature = "temporal"))]
mod temporal;

#[cfg(unix)]
mod acp;
mod agent_loop;
#[cfg(unix)]
mod agents;
mod answers;
mod audit;
#[cfg(unix)]
mod background;
#[cfg(unix)]
mod batch_api;
mod browser;
mod budget;
#[cfg(unix)]
mod build;
#[cfg(unix)]
mod build_iteration;
mod build_options;
mod build_recovery;
#[cfg(unix)]
mod build_supplies;
#[cfg(unix)]
mod build_worktrees;
mod cascade;
mod check;
mod check_plan;
mod check_signatures;
#[cfg(target_os = "linux")]
mod checks_sandbox;
#[cfg(unix)]
mod completions;
mod corrections;
mod crashes;
mod doctor;
#[cfg(feature = "local")]
mod embedded;
mod estimates;
mod events;
mod exports;
mod field_failures;
mod files;
#[cfg(all(unix, feature = "temporal"))]
mod fleet;
mod following;
#[cfg(unix)]
mod front_ends;
mod full_disk;
mod grounding;
mod guard;
#[cfg(unix)]
mod guides;
#[cfg(unix)]
mod job_examples;
#[cfg(unix)]
mod job_files;
mod layers;
mod library;
mod library_examples;
mod library_limits;
mod library_model;
mod library_steps;
mod long_records;
mod map;
#[cfg(unix)]
mod map_branch;
#[cfg(unix)]
mod mcp;
#[cfg(unix)]
mod mcp_caps;
mod mcp_coding;
#[cfg(unix)]
mod mcp_groups;
mod mcp_servers;
mod merging;
#[cfg(unix)]
mod nested;
mod outages;
mod pacing;
mod pictures;
mod pipelines;
#[cfg(unix)]
mod plan;
#[cfg(unix)]
mod plan_to_branch;
#[cfg(unix)]
mod planner;
#[cfg(unix)]
mod processes;
mod prompts;
mod provider_rules;
mod providers;
#[cfg(unix)]
mod questions;
mod quotes;
#[cfg(unix)]
mod real_agents;
#[cfg(feature = "local")]
mod real_model;
mod real_parquet;
mod real_receiver;
mod real_sdks;
mod real_server;
mod retries;
mod roles;
mod run;
#[cfg(unix)]
mod same_command;
mod scores;
#[cfg(unix)]
mod secrets;
mod settings;
mod signals;
#[cfg(target_os = "linux")]
mod soak;
mod sources;
mod spending_less;
mod stand_in_rules;
mod stats;
mod steering;
mod store;
#[cfg(unix)]
mod stores;
mod streams;
mod telemetry;
mod trace;
#[cfg(unix)]
mod ui;
mod usage;
#[cfg(unix)]
mod whole_results;
mod wire;
