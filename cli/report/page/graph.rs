//! Places the steps top to bottom, each below those that it waits for.

use std::collections::{HashMap, HashSet};

use serde::Serialize;
use skillrun_grammar::EXIT_ID;
use skillrun_runtime::record::{Row, State, views};

use super::{Badge, anchor};

const NODE_HEIGHT: usize = 34;
const ROW_GAP: usize = 20;
const LANE_GAP: usize = 12;

#[derive(Serialize)]
pub struct Graph {
    width: usize,
    height: usize,
    node_width: usize,
    node_height: usize,
    nodes: Vec<Node>,
    /// SVG path data.
    edges: Vec<String>,
}

#[derive(Serialize)]
struct Node {
    anchor: String,
    title: String,
    status: Badge,
    x: usize,
    y: usize,
}

#[derive(Debug, Clone, Copy, PartialEq)]
struct Cell {
    layer: usize,
    lane: usize,
}

pub fn lay_out(state: &State, rows: &[Row]) -> Graph {
    let steps: Vec<_> = rows
        .iter()
        .enumerate()
        .filter(|(_, row)| row.depth == 0)
        .collect();
    let parents = parents(&steps.iter().map(|(_, row)| *row).collect::<Vec<_>>());
    let cells = place(&parents);

    let lanes = cells.iter().map(|cell| cell.lane + 1).max().unwrap_or(1);
    let layers = cells.iter().map(|cell| cell.layer + 1).max().unwrap_or(1);
    let node_width = (480 / lanes).clamp(150, 300);
    let corner = |cell: Cell| {
        (
            cell.lane * (node_width + LANE_GAP),
            cell.layer * (NODE_HEIGHT + ROW_GAP),
        )
    };
    let node = |((index, row), cell): (&(usize, &Row), &Cell)| {
        let (x, y) = corner(*cell);
        Node {
            anchor: anchor(*index),
            title: views::title(state, &row.key),
            status: Badge::of(row),
            x,
            y,
        }
    };
    // An edge runs down its parent's lane, and crosses over in the last gap.
    let edge = |from: Cell, to: Cell| {
        let ((x1, y1), (x2, y2)) = (corner(from), corner(to));
        let x1 = x1 + node_width / 2;
        let x2 = x2 + node_width / 2;
        let bend = y2.saturating_sub(ROW_GAP);
        format!(
            "M{x1} {}V{bend}C{x1} {y2} {x2} {bend} {x2} {y2}",
            y1 + NODE_HEIGHT
        )
    };
    let links = parents
        .iter()
        .enumerate()
        .flat_map(|(child, parents)| parents.iter().map(move |&parent| (parent, child)));
    Graph {
        width: lanes * (node_width + LANE_GAP) - LANE_GAP,
        height: layers * (NODE_HEIGHT + ROW_GAP) - ROW_GAP,
        node_width,
        node_height: NODE_HEIGHT,
        nodes: steps.iter().zip(&cells).map(node).collect(),
        edges: links
            .map(|(parent, child)| edge(cells[parent], cells[child]))
            .collect(),
    }
}

/// The exit protocol waits for every step that nothing else waits for.
fn parents(steps: &[&Row]) -> Vec<Vec<usize>> {
    let positions: HashMap<_, _> = steps
        .iter()
        .enumerate()
        .map(|(index, row)| (&row.outline.id, index))
        .collect();
    let of_step = |row: &&Row| {
        row.outline
            .after
            .iter()
            .filter_map(|id| positions.get(id).copied())
            .collect()
    };
    let mut parents: Vec<Vec<usize>> = steps.iter().map(of_step).collect();
    if steps.last().is_some_and(|row| row.outline.id == EXIT_ID) {
        parents.pop();
        let awaited: HashSet<_> = parents.iter().flatten().copied().collect();
        parents.push(
            (0..parents.len())
                .filter(|step| !awaited.contains(step))
                .collect(),
        );
    }
    parents
}

/// A step keeps its lane clear down to its last child, so that no edge passes behind another step.
fn place(parents: &[Vec<usize>]) -> Vec<Cell> {
    let mut layers = vec![0; parents.len()];
    // A step may wait for one that is written after it, so one pass is not always enough.
    for _ in 0..parents.len() {
        let before = layers.clone();
        for (step, parents) in parents.iter().enumerate() {
            layers[step] = parents
                .iter()
                .map(|&parent| layers[parent] + 1)
                .max()
                .unwrap_or(0);
        }
        if layers == before {
            break;
        }
    }
    let mut clear_until: Vec<_> = layers.iter().map(|layer| layer + 1).collect();
    for (step, parents) in parents.iter().enumerate() {
        parents
            .iter()
            .for_each(|&parent| clear_until[parent] = clear_until[parent].max(layers[step]));
    }

    let mut order: Vec<_> = (0..parents.len()).collect();
    order.sort_by_key(|&step| layers[step]);
    let mut cells = vec![Cell { layer: 0, lane: 0 }; parents.len()];
    let mut free_from = vec![0; parents.len()];
    for step in order {
        let own_kin = parents[step].iter().map(|&parent| cells[parent].lane).min();
        let lane = own_kin
            .into_iter()
            .chain(0..parents.len())
            .find(|&lane| free_from[lane] <= layers[step])
            .unwrap_or(0);
        free_from[lane] = clear_until[step];
        cells[step] = Cell {
            layer: layers[step],
            lane,
        };
    }
    cells
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_step_covers_another_or_an_edge() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let parents: Vec<Vec<_>> = (0..10)
                .map(|step| (0..step).filter(|_| random.u8(..4) == 0).collect())
                .collect();
            let cells = place(&parents);
            for (step, cell) in cells.iter().enumerate() {
                assert!(!cells[..step].contains(cell));
                for from in parents[step].iter().map(|&parent| cells[parent]) {
                    assert!(from.layer < cell.layer);
                    assert!(
                        (from.layer + 1..cell.layer).all(|layer| !cells.contains(&Cell {
                            layer,
                            lane: from.lane
                        }))
                    );
                }
            }
        }
    }
}
