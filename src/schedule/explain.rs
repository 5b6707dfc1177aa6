//! A schedule in words.

use super::memory::Address;
use super::tasks::{Task, TaskTree};
use crate::engine::recipe::Action;

fn line_of(Task { recipe, moved_bytes, .. }: &Task<Address>) -> String {
    let count = |matches: fn(&Action) -> bool| {
        recipe.steps.iter().filter(|step| matches(&step.action)).count()
    };
    let (passes, calls) =
        (count(|it| matches!(it, Action::Pass(_))), count(|it| matches!(it, Action::Cufft { .. })));
    let counts = [
        (passes, "pass", "passes"),
        (calls, "cuFFT call", "cuFFT calls"),
        (recipe.steps.len() - passes - calls, "kernel", "kernels"),
    ];
    let counts = counts.into_iter().filter(|(count, ..)| *count > 0);
    let engines = Vec::from_iter(
        counts.map(|(count, one, many)| format!("{count} {}", if count == 1 { one } else { many })),
    );
    let chunks =
        recipe.chunks.as_ref().map_or(String::new(), |it| format!(" in {} chunks", it.count()));
    format!("{}: {}{chunks}, {moved_bytes} bytes", recipe.name, engines.join(" and "))
}

pub(super) fn explain(trees: &[TaskTree<Task<Address>>], indent: &str) -> String {
    let text = |tree: &TaskTree<_>| match tree {
        TaskTree::Run(task) => format!("{indent}{}\n", line_of(task)),
        TaskTree::Repeat { count, body } => {
            format!("{indent}{count} times:\n{}", explain(body, &format!("{indent}  ")))
        }
    };
    trees.iter().map(text).collect()
}
