//! Questions about the shape of a graph whose nodes are `0..needs.len()`, each with the nodes it needs.

use petgraph::algo::{kosaraju_scc, toposort};
use petgraph::graph::{DiGraph, NodeIndex};

/// Each group of nodes that wait for one another.
pub(crate) fn cycles(needs: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut cycles: Vec<Vec<usize>> = kosaraju_scc(&graph(needs))
        .into_iter()
        .map(|group| group.into_iter().map(NodeIndex::index).collect::<Vec<_>>())
        .filter(|group| group.len() > 1 || group.iter().any(|node| needs[*node].contains(node)))
        .collect();
    cycles.iter_mut().for_each(|cycle| cycle.sort_unstable());
    cycles.sort_unstable();
    cycles
}

/// For each node, the number of nodes on the longest path that starts there. All 1 if there is a cycle.
pub(crate) fn remaining_paths(needs: &[Vec<usize>]) -> Vec<i64> {
    let mut lengths = vec![1; needs.len()];
    for node in toposort(&graph(needs), None).unwrap_or_default().into_iter().rev() {
        for need in &needs[node.index()] {
            lengths[*need] = lengths[*need].max(lengths[node.index()] + 1);
        }
    }
    lengths
}

fn graph(needs: &[Vec<usize>]) -> DiGraph<(), ()> {
    let mut graph = DiGraph::new();
    let nodes: Vec<_> = needs.iter().map(|_| graph.add_node(())).collect();
    for (node, needs) in nodes.iter().zip(needs) {
        graph.extend_with_edges(needs.iter().map(|need| (nodes[*need], *node)));
    }
    graph
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_every_cycle_and_nothing_downstream_of_one() {
        assert_eq!(cycles(&[vec![1], vec![0], vec![1], vec![3]]), [vec![0, 1], vec![3]]);
    }

    #[test]
    fn the_head_of_the_longest_chain_ranks_highest() {
        assert_eq!(remaining_paths(&[vec![], vec![], vec![1], vec![0, 2]]), [2, 3, 2, 1]);
    }
}
