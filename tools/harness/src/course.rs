//! What every tool knows of the course.

use std::path::Path;

/// The folders of the steps, which are also the names of their packages.
pub const STEPS: [&str; 5] = [
    "step01-blocking",
    "step02-single-reactor",
    "step03-multi-reactor",
    "step04-coroutines",
    "step05-tuning",
];

/// A step's number, from `3`, `03`, `step03` or the name of its folder.
pub fn parse_step(text: &str) -> Result<usize, String> {
    let text = text.trim().trim_end_matches('/').to_lowercase();
    let by_folder = STEPS.iter().position(|folder| *folder == text).map(|index| index + 1);
    let number = by_folder.or(text.trim_start_matches("step").parse().ok());
    number
        .filter(|number| (1..=STEPS.len()).contains(number))
        .ok_or("give a step from 1 to 5".into())
}

/// The top of the checkout that this was built from.
pub fn repository() -> &'static Path {
    let tool = Path::new(env!("CARGO_MANIFEST_DIR"));
    tool.ancestors().nth(2).expect("the tool is two folders down")
}

/// The flags that switch off all of step 5's optimisations.
pub const ALL_OFF: &str = "--io level --skip-reads off --batch-wait off --stack-pool off \
                           --light-guards off --buffer-pool off --park-idle off --sendfile off \
                           --file-cache off --disk-pool off --short-turns off \
                           --gather-writes off --lean-accept off --reuse-port off --pin off";

#[cfg(test)]
mod tests {
    #[test]
    fn a_step_is_read_as_people_type_it() {
        for text in ["3", "03", "step3", "Step03", "step03-multi-reactor/"] {
            assert_eq!(super::parse_step(text), Ok(3), "{text}");
        }
        for text in ["", "0", "6", "three", "step03-blocking"] {
            assert!(super::parse_step(text).is_err(), "{text}");
        }
    }
}
