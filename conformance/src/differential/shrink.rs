//! Cuts a failing program down to one that a person can read.

use super::model::{Form, Node, word};

/// The smallest program found for which `fails` still holds.
pub fn shrink(mut program: Node, fails: &mut dyn FnMut(&Node) -> bool) -> Node {
    while shrink_at(&mut program, &mut Vec::new(), fails) {}
    program
}

fn at<'a>(program: &'a mut Node, path: &[usize]) -> &'a mut Node {
    path.iter()
        .fold(program, |node, &part| &mut node.parts[part])
}

/// Simplifies the node at `path`, and then its parts. Says whether anything changed.
fn shrink_at(
    program: &mut Node,
    path: &mut Vec<usize>,
    fails: &mut dyn FnMut(&Node) -> bool,
) -> bool {
    let mut changed = false;
    while let Some(smaller) = simpler(at(program, path))
        .into_iter()
        .find_map(|candidate| {
            let mut trial = program.clone();
            *at(&mut trial, path) = candidate;
            fails(&trial).then_some(trial)
        })
    {
        (*program, changed) = (smaller, true);
    }
    for part in 0..at(program, path).parts.len() {
        path.push(part);
        changed |= shrink_at(program, path, fails);
        path.pop();
    }
    changed
}

/// Some of these are not valid programs, but those fail alike in every mode.
fn simpler(node: &Node) -> Vec<Node> {
    let without = |index| {
        let mut rest = node.clone();
        rest.parts.remove(index);
        rest
    };
    match node.form {
        Form::Program | Form::Function | Form::Word(_) => Vec::new(),
        Form::Block => (0..node.parts.len()).rev().map(without).collect(),
        _ => [word(1)]
            .into_iter()
            .chain(node.parts.iter().rev().cloned())
            .collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_fails_is_kept() {
        let culprit = Form::Throw.of([word("u")]);
        let inner = Form::Block.of([Form::Pause.of([]), culprit.clone()]);
        let program =
            Form::Block.of([Form::Note.of([word(2)]), Form::Finally.of([inner, word(3)])]);
        fn throws(node: &Node) -> bool {
            node.form == Form::Throw || node.parts.iter().any(throws)
        }
        assert_eq!(
            shrink(program, &mut throws),
            Form::Block.of([Form::Block.of([culprit])])
        );
    }
}
