//! The assignment, in each edition and with each seed that a class calls for.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;

use crate::assignment::{Assignment, Variant};
use crate::edition::{CURRENT, Edition, releases};
use crate::submission::{Answer, Submission};
use crate::topic::Topic;

pub(super) struct Editions<'a> {
    topic: Topic,
    variant: &'a Variant,
    /// What most of a class records, or else the course's own.
    expected: String,
    met: BTreeMap<(String, Option<String>), Arc<Assignment>>,
}

impl<'a> Editions<'a> {
    pub(super) fn new(topic: Topic, variant: &'a Variant, expected: String) -> Self {
        Self { topic, variant, expected, met: BTreeMap::new() }
    }

    /// The assignment that a submission answers, and its answer.
    pub(super) fn open(
        &mut self,
        submission: &Submission,
        seed: Option<&String>,
    ) -> Result<(Arc<Assignment>, Answer)> {
        let known = self.variant.edition.clone().or(submission.recorded_edition(self.topic)?);
        let edition = known.clone().map_or_else(|| self.likeliest(submission), Ok)?;
        let seed = seed.filter(|_| matches!(self.topic, Topic::Lab(_)));
        let is_odd = self.variant.edition.is_none() && edition != self.expected;
        let key = (edition.clone(), seed.or(self.variant.bug.as_ref()).cloned());
        if !self.met.contains_key(&key) {
            let variant =
                Variant { edition: Some(edition), bug: key.1.clone(), ..self.variant.clone() };
            self.met.insert(key.clone(), Arc::new(Assignment::new(self.topic, &variant)?));
        }
        let assignment = Arc::clone(&self.met[&key]);
        let mut answer = submission.answer(&assignment)?;
        if known.is_none() {
            answer.notes.push(format!(
                "It has no lab.toml, and was taken to be of edition {}.",
                assignment.edition
            ));
        } else if is_odd {
            answer.notes.push(format!(
                "It was graded by edition {}, as its lab.toml asks, and not by {}.",
                assignment.edition, self.expected
            ));
        }
        Ok((assignment, answer))
    }

    /// Of those that are equally like it, the first.
    fn likeliest(&self, submission: &Submission) -> Result<String> {
        let names = [self.expected.clone(), CURRENT.to_owned()].into_iter().chain(releases()?);
        let editions = names.filter_map(|name| Edition::open(&name).ok());
        let nearest = editions.min_by_key(|edition| submission.distance_from(edition, self.topic));
        Ok(nearest.map_or(CURRENT.to_owned(), |edition| edition.name))
    }
}
