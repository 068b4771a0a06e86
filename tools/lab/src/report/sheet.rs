//! One student's marks.

use five_servers_check::tasks::Lab;

use crate::grade::{Mark, Verdict};

pub(crate) struct Sheet {
    pub(crate) name: String,
    pub(crate) lab: Lab,
    /// Each with the index of its task.
    pub(crate) marks: Vec<(usize, Mark)>,
    /// Until then, even a task that has passed may yet be charged for another's failure.
    pub(crate) is_finished: bool,
    pub(crate) is_refused: bool,
    pub(crate) notes: Vec<String>,
    /// A note for the instructor alone.
    pub(crate) likeness: Option<String>,
    pub(crate) lateness: Option<Lateness>,
}

#[derive(Clone, Copy)]
pub(crate) struct Lateness {
    pub(crate) days: u32,
    pub(crate) percent_a_day: u32,
}

impl Sheet {
    pub(crate) fn new(name: &str, lab: Lab, marks: Vec<(usize, Mark)>) -> Self {
        Self {
            name: name.to_owned(),
            lab,
            marks,
            is_finished: false,
            is_refused: false,
            notes: Vec::new(),
            likeness: None,
            lateness: None,
        }
    }

    pub(crate) fn refused(mut self, cause: String) -> Self {
        for (_, mark) in &mut self.marks {
            *mark = Mark::new(Verdict::Unknown, &cause);
        }
        Self { is_finished: true, is_refused: true, ..self }
    }

    /// What a task has earned, if that is known.
    pub(super) fn points(&self, (index, mark): &(usize, Mark)) -> Option<u32> {
        match mark.verdict {
            Verdict::Passed => Some(self.lab.tasks[*index].points),
            Verdict::Failed | Verdict::NotCompiled => Some(0),
            Verdict::Unknown => None,
        }
    }

    /// There is none unless every task has been judged. A zero would be taken for a mark.
    pub(crate) fn score(&self) -> Option<u32> {
        self.marks.iter().map(|mark| self.points(mark).filter(|_| self.is_finished)).sum()
    }

    pub(crate) fn most(&self) -> u32 {
        self.marks.iter().map(|(index, _)| self.lab.tasks[*index].points).sum()
    }

    /// The score, less what lateness costs.
    pub(super) fn final_score(&self) -> Option<f64> {
        let lost = self.lateness.map_or(0, |late| late.days * late.percent_a_day);
        Some(f64::from(self.score()?) * f64::from(100_u32.saturating_sub(lost)) / 100.0)
    }

    pub(super) fn notes_for_the_student(&self) -> Vec<String> {
        let with = |verdict| self.marks.iter().filter(move |(_, mark)| mark.verdict == verdict);
        let mut notes = Vec::new();
        if self.is_finished {
            notes.extend(with(Verdict::Unknown).map(|(_, mark)| mark.remark.clone()));
            notes.dedup();
        } else {
            notes.push("Unfinished: grading was interrupted, or is still going on.".to_owned());
        }
        if with(Verdict::NotCompiled).next().is_some() {
            notes.push("The code does not compile.".to_owned());
        }
        [notes, self.notes.clone()].concat()
    }

    pub(crate) fn notes_for_the_instructor(&self) -> String {
        let mut notes = self.notes_for_the_student();
        notes.extend(self.likeness.clone());
        notes.join(" ")
    }
}
