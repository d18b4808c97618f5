//! The questions put to an expander, and what each answer shows.

use std::collections::BTreeSet;

use prost::Message;
use scalewright_proto::expander::{BestOptionsResponse, expander_server::SERVICE_NAME};

use super::requests::{Fields, Question};
use crate::{
    findings::Findings,
    rpc::{Client, Failure, Kind},
    rules::*,
};

/// A choice counts as settled when this many answers in a row agree.
const REPEATS: usize = 8;

type Choice = BTreeSet<String>;

pub struct Probes<'a> {
    pub client: Client,
    pub findings: &'a mut Findings,
    pub groups: Vec<String>,
    /// Whether the operator named the groups, and so vouches that none is forbidden.
    pub are_real: bool,
}

impl Probes<'_> {
    /// Fails, with the cause, when the server answers not even an ordinary request.
    pub async fn run(mut self) -> Result<(), String> {
        let Some(fields) = self.try_neutral().await? else {
            self.findings
                .stop("the expander did not answer an ordinary request");
            return Ok(());
        };
        self.compare_generations().await;
        if self.findings.wants(EXP_4) {
            self.choose(EXP_4, &Question::large(&self.groups), fields)
                .await;
        }
        // Last, because these are the likeliest to bring a fragile server down.
        self.try_awkward(fields).await;
        self.findings
            .note(EXP_6, "its log cannot be seen from here");
        Ok(())
    }

    /// Returns the newest fields that the server understood.
    async fn try_neutral(&mut self) -> Result<Option<Fields>, String> {
        let question = Question::neutral(&self.groups);
        let (mut answered, mut failures) = (Vec::new(), Vec::new());
        for fields in Fields::ALL {
            match self.ask(&question, fields).await {
                Ok(choice) => answered.push((fields, choice)),
                Err(failure) => failures.push(failure),
            }
        }
        if answered.is_empty()
            && let Some(failure) = failures.first().filter(|failure| failure.is_refusal())
        {
            return Err(if failure.is_unimplemented() {
                format!(
                    "the server speaks gRPC, but does not serve {SERVICE_NAME}. Is this the expander's port?"
                )
            } else if self.are_real {
                format!("{} got {failure}", failure.sent)
            } else {
                format!(
                    "{} got {failure}. If it needs groups that it knows, name them with --group",
                    failure.sent
                )
            });
        }
        for failure in &failures {
            self.blame(EXP_5, failure);
        }
        for (fields, choice) in &answered {
            self.findings.tested(EXP_3);
            let sent = describe(&question, *fields);
            if choice.is_empty() && self.are_real {
                self.findings.broken(EXP_3, sent, "no options");
            } else if choice.is_empty() {
                let got = "no options. If it forbids unknown groups on purpose, name real ones with --group";
                self.findings.suspect(EXP_3, sent, got);
            }
        }
        Ok(answered.last().map(|(fields, _)| *fields))
    }

    async fn compare_generations(&mut self) {
        let mut has_chosen = false;
        for question in Question::unequal(&self.groups) {
            let mut choices = Vec::new();
            for fields in Fields::ALL {
                let choice = self.settled_choice(&question, fields).await;
                choices.extend(choice.map(|choice| (fields, choice)));
            }
            has_chosen |= choices
                .iter()
                .any(|(_, choice)| choice.len() < self.groups.len());
            if choices.windows(2).any(|pair| pair[0].1 != pair[1].1) {
                let got: Vec<_> = choices
                    .iter()
                    .map(|(fields, choice)| format!("{choice:?} from {}", fields.name()))
                    .collect();
                let sent = format!("BestOptions({}), written in each way", question.name);
                self.findings.broken(EXP_5, sent, got.join("; "));
            }
        }
        if !has_chosen {
            self.findings.note(
                EXP_5,
                "it showed no steady preference, so there were no choices to compare",
            );
        }
    }

    async fn settled_choice(&mut self, question: &Question, fields: Fields) -> Option<Choice> {
        let first = self.choose(EXP_5, question, fields).await?;
        for _ in 1..REPEATS {
            if self.choose(EXP_5, question, fields).await? != first {
                self.findings
                    .note(EXP_5, "choices that vary between calls were not compared");
                return None;
            }
        }
        Some(first)
    }

    async fn try_awkward(&mut self, fields: Fields) {
        for question in Question::awkward(&self.groups) {
            let choice = self.choose(EXP_5, &question, fields).await;
            if question.has_options() && choice.is_some_and(|choice| choice.is_empty()) {
                self.findings
                    .suspect(EXP_3, describe(&question, fields), "no options");
            }
        }
    }

    /// `rule` is the one that wants an answer.
    async fn choose(&mut self, rule: &Rule, question: &Question, fields: Fields) -> Option<Choice> {
        let answer = self.ask(question, fields).await;
        match &answer {
            Ok(_) => self.findings.tested(rule),
            Err(failure) => self.blame(rule, failure),
        }
        answer.ok()
    }

    fn blame(&mut self, rule: &Rule, failure: &Failure) {
        let broken = match failure.kind {
            Kind::NotSent => return self.findings.undecided(rule, "fix EXP-4 first"),
            Kind::TimedOut(_) => EXP_4,
            _ => rule,
        };
        self.findings
            .broken(broken, &failure.sent, failure.to_string());
    }

    /// Every answer is held to the rules on its form.
    async fn ask(&mut self, question: &Question, fields: Fields) -> Result<Choice, Failure> {
        let about = format!("{}, in {}", question.name, fields.name());
        let answer: BestOptionsResponse = self
            .client
            .call("BestOptions", &about, question.request(fields))
            .await?;
        let sent = describe(question, fields);
        let mut choice = Choice::new();
        for option in &answer.options {
            self.findings.tested(EXP_2);
            self.findings.tested(EXP_6);
            let id = &option.node_group_id;
            if !question.offers(id) {
                let got = format!("{id:?}, which was not offered");
                self.findings.broken(EXP_2, &sent, got);
            }
            if !choice.insert(id.clone()) {
                let got = format!("{id:?} more than once");
                self.findings.suspect(EXP_2, &sent, got);
            }
            if !option.pod.is_empty() || !option.pod_bytes.is_empty() {
                let got = format!("{} bytes, with pods in them", answer.encoded_len());
                self.findings.broken(EXP_6, &sent, got);
            }
        }
        Ok(choice)
    }
}

fn describe(question: &Question, fields: Fields) -> String {
    format!("BestOptions({}, in {})", question.name, fields.name())
}
