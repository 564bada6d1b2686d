//! A scripted planner. It plans a chain of subtasks, each with a contract and a file of its own.

use serde_json::{Value, json};

use crate::stand_in::{Answer, Call};

pub const QUESTION: &str = "Which algorithm signs the tokens?";
pub const SUGGESTION: &str = "HS256";

#[derive(Debug, PartialEq)]
pub enum Asked {
    Exploration,
    Decisions,
    Contracts,
    Outline,
    Revision,
    /// The ids of the subtasks.
    Specs(Vec<String>),
    Review,
}

/// One subtask, and the contract that it provides.
#[derive(Clone)]
pub struct Part {
    pub contract: String,
    pub signature: String,
    pub files: Vec<String>,
    pub verify: String,
}

#[derive(Clone)]
pub struct Planner {
    pub parts: Vec<Part>,
    pub complexity: &'static str,
}

/// Which step of planning a call is, if it is one.
pub fn asked(call: &Call) -> Option<Asked> {
    let body = call.body.to_string();
    if let Some((_, list)) = body.split_once("Write the implementation spec of ") {
        let list = list.split_once('.').unwrap().0.trim_start_matches("each of these: ");
        return Some(Asked::Specs(list.split(", ").map(str::to_owned).collect()));
    }
    let steps = [
        ("one of several explorers", Asked::Exploration),
        ("State the decisions", Asked::Decisions),
        ("Fix the contracts", Asked::Contracts),
        ("Give only the outline", Asked::Outline),
        ("now asks for this change", Asked::Revision),
        ("Review what it cannot", Asked::Review),
    ];
    steps.into_iter().find(|(words, _)| body.contains(words)).map(|(_, asked)| asked)
}

pub fn id(position: usize) -> String {
    format!("ST-{:03}", position + 1)
}

impl Planner {
    pub fn of(subtasks: usize) -> Self {
        let part = |n| Part {
            contract: format!("step{n}"),
            signature: format!("fn step{n}(input: u32) -> u32"),
            files: vec![format!("src/step{n}.rs")],
            verify: "true".into(),
        };
        Self { parts: (0..subtasks).map(part).collect(), complexity: "MEDIUM" }
    }

    pub fn answer(&self, call: &Call) -> Answer {
        Answer::json(self.reply(&asked(call).unwrap()))
    }

    pub fn reply(&self, asked: &Asked) -> Value {
        let each = |describe: &dyn Fn(usize, &Part) -> Value| {
            Value::from_iter(self.parts.iter().enumerate().map(|(n, part)| describe(n, part)))
        };
        match asked {
            Asked::Exploration => json!({
                "findings": "The code is in src.", "patterns": ["small modules"], "integration_points": ["src"],
                "files_to_modify": self.parts[0].files, "complexity": self.complexity,
                "questions": [{"question": QUESTION, "context": "None is set up.", "suggested_answer": SUGGESTION}],
            }),
            Asked::Decisions => {
                json!({"decisions": ["Sign as the user said."], "additional_constraints": ["Keep keys out of logs."]})
            }
            Asked::Contracts => json!({
                "title": "The feature",
                "contracts": each(&|_, part| json!({"id": part.contract, "kind": "function", "signature": part.signature, "description": "As it says."})),
                "criteria": [{"id": "AC-1", "text": "It works."}],
            }),
            Asked::Outline => json!({"subtasks": each(&|n, part| json!({
                "id": id(n), "title": format!("Write {}", part.contract), "primary_contract": part.contract,
                "estimated_complexity": "LOW", "provides": [part.contract], "needs": [], "covers": ["AC-1"], "files": part.files,
            }))}),
            Asked::Revision => json!({"contracts": [], "criteria": [], "subtasks": [], "removed": []}),
            Asked::Specs(ids) if ids.len() == 1 => self.spec(&ids[0]),
            Asked::Specs(ids) => json!({"specs": Value::from_iter(ids.iter().map(|id| self.spec(id)))}),
            Asked::Review => json!({"summary": "It holds together.", "issues": []}),
        }
    }

    fn spec(&self, of: &str) -> Value {
        let position = (0..self.parts.len()).find(|n| id(*n) == of).unwrap();
        let (part, before) = (&self.parts[position], position.checked_sub(1));
        json!({
            "id": of, "location": part.files[0], "steps": [format!("Create {}.", part.files[0]), "Test it."],
            "signatures": [{"contract": part.contract, "signature": part.signature}],
            "context": "Follow the code around it.", "tests": ["It gives the right value."], "verify": part.verify,
            "files": part.files, "uses": Vec::from_iter(before.map(|n| &self.parts[n].contract)), "needs": Vec::from_iter(before.map(id)),
        })
    }
}
