//! Finds the cycles in a wait graph.

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    Never,
    /// It is on the present path, this far along.
    OnPath(usize),
    Done,
}

/// Up to `most` cycles, given each node's successors.
pub fn find(edges: &[Vec<usize>], most: usize) -> Vec<Vec<usize>> {
    let (mut visits, mut cycles) = (vec![Visit::Never; edges.len()], Vec::new());
    for root in 0..edges.len() {
        // Each node of the path has the successors that are still to be tried.
        let mut path = Vec::new();
        let mut next = Some(root);
        loop {
            match next.map(|node| (node, visits[node])) {
                Some((node, Visit::Never)) => {
                    visits[node] = Visit::OnPath(path.len());
                    path.push((node, edges[node].iter().copied()));
                }
                Some((_, Visit::OnPath(start))) if cycles.len() < most => {
                    cycles.push(path[start..].iter().map(|(node, _)| *node).collect());
                }
                Some(_) => {}
                None => path
                    .pop()
                    .into_iter()
                    .for_each(|(node, _)| visits[node] = Visit::Done),
            }
            let Some((_, successors)) = path.last_mut() else {
                break;
            };
            next = successors.next();
        }
    }
    cycles
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cycle_leaves_out_what_leads_to_it() {
        assert_eq!(
            find(&[vec![1], vec![2], vec![1], vec![3]], 9),
            [vec![1, 2], vec![3]]
        );
    }

    #[test]
    fn paths_that_meet_are_no_cycle() {
        assert!(find(&[vec![1, 2], vec![3], vec![3], vec![]], 9).is_empty());
    }

    #[test]
    fn a_long_cycle_needs_no_recursion() {
        let ring: Vec<_> = (1..=1_000_000).map(|next| vec![next % 1_000_000]).collect();
        assert_eq!(find(&ring, 1)[0].len(), ring.len());
    }
}
