//! Which step waits for which.

use std::collections::BTreeSet;

use super::Checker;
use crate::{
    Code, StepIndex,
    syntax::{Block, Keyword},
};

const START: &str = "start";

/// The exit protocol is the last step here.
#[derive(Default)]
pub(super) struct Order {
    /// The steps that each waits for directly.
    pub after: Vec<Vec<StepIndex>>,
    /// One row of bits for each step: all that it waits for.
    earlier: Vec<Vec<u64>>,
    /// The steps that have an `end when`.
    pub ending_steps: Vec<StepIndex>,
}

impl Order {
    pub fn waits_for(&self, step: StepIndex, other: StepIndex) -> bool {
        self.earlier[step][other / 64] >> (other % 64) & 1 == 1
    }

    /// Also gives a cycle, if there is one.
    fn new(after: Vec<Vec<StepIndex>>, ending_steps: Vec<StepIndex>) -> (Order, Vec<StepIndex>) {
        let count = after.len();
        let mut followers = vec![Vec::new(); count];
        for (step, waits) in after.iter().enumerate() {
            waits.iter().for_each(|&other| followers[other].push(step));
        }
        let mut waiting: Vec<_> = after.iter().map(Vec::len).collect();
        let mut ready: Vec<_> = (0..count).filter(|&step| waiting[step] == 0).collect();
        // A step in or behind a cycle keeps all its bits, so that its reads cause no further errors.
        let mut earlier = vec![vec![u64::MAX; count.div_ceil(64)]; count];
        while let Some(step) = ready.pop() {
            let mut row = std::mem::take(&mut earlier[step]);
            row.fill(0);
            for &other in &after[step] {
                row.iter_mut()
                    .zip(&earlier[other])
                    .for_each(|(bits, more)| *bits |= more);
                row[other / 64] |= 1 << (other % 64);
            }
            earlier[step] = row;
            for &follower in &followers[step] {
                waiting[follower] -= 1;
                ready.extend((waiting[follower] == 0).then_some(follower));
            }
        }
        let next = |&step: &StepIndex| {
            after[step]
                .iter()
                .copied()
                .find(|&other| waiting[other] > 0)
        };
        // After as many moves as there are steps, the walk is inside a cycle.
        let inside =
            std::iter::successors((0..count).find(|&step| waiting[step] > 0), next).nth(count);
        let cycle = inside
            .into_iter()
            .chain(
                std::iter::successors(inside, next)
                    .skip(1)
                    .take_while(|&step| Some(step) != inside),
            )
            .collect();
        (
            Order {
                after,
                earlier,
                ending_steps,
            },
            cycle,
        )
    }
}

impl Checker<'_> {
    pub(super) fn order_steps(&mut self, blocks: &[Block]) {
        // The earlier steps that no other waits for. To wait for these is to wait for all.
        let mut frontier = BTreeSet::new();
        let mut after = Vec::new();
        for (index, block) in blocks.iter().enumerate() {
            let waits: BTreeSet<_> = if block.after.is_empty() {
                frontier.clone()
            } else {
                self.named_after(block)
            };
            // No step waits for a `finally` step.
            if !self.signatures[index].is_finally {
                waits.iter().for_each(|other| _ = frontier.remove(other));
                frontier.insert(index);
            }
            after.push(Vec::from_iter(waits));
        }
        let ending_steps = (0..blocks.len())
            .filter(|&index| !blocks[index].endings.is_empty())
            .collect();
        let (order, mut cycle) = Order::new(after, ending_steps);
        self.order = order;
        if let Some((at, span)) = cycle
            .iter()
            .enumerate()
            .find_map(|(at, &step)| Some((at, blocks[step].find(Keyword::After)?)))
        {
            cycle.rotate_left(at);
            let ids: Vec<_> = cycle
                .iter()
                .take(8)
                .chain(cycle.first())
                .map(|&step| format!("`{}`", self.id(step)))
                .collect();
            self.report.add(
                Code::Cycle,
                span,
                format!("these steps wait for each other: {}", ids.join(" → ")),
            );
        }
    }

    fn named_after(&mut self, block: &Block) -> BTreeSet<StepIndex> {
        let mut waits = BTreeSet::new();
        for name in &block.after {
            if name.text != START {
                match self.step_named(name) {
                    Some(step) if self.signatures[step].is_finally => {
                        let message =
                            format!("nothing can wait for `{}`, a `finally` step", name.text);
                        self.report
                            .add(Code::Misplaced, name.span, message)
                            .hint("`finally` steps run last, in the order written");
                    }
                    step => waits.extend(step),
                }
            } else if self.signatures.contains_key(START) {
                self.report
                    .add(
                        Code::Duplicate,
                        name.span,
                        "`start` means the start of the run, but a step has that id too",
                    )
                    .hint("give that step another `id`");
            }
        }
        waits
    }
}
