//! Says which step may start next.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, HashMap, HashSet};

use tendon_arm::ResourceId;
use tendon_plan::{Step, StepKind};

/// Steps, by the length of the longest chain that starts at each. The longest go first.
type Ranked = BinaryHeap<(usize, Reverse<usize>)>;

pub(super) struct Queue<'a> {
    steps: &'a [Step],
    followers: Vec<Vec<usize>>,
    /// How many steps each one still waits for.
    unmet: Vec<usize>,
    chain: Vec<usize>,
    ready: Ranked,
    /// What running steps have to themselves.
    in_use: HashSet<&'a ResourceId>,
    /// The steps that found each of those in use.
    waiting: HashMap<&'a ResourceId, Ranked>,
    /// Set until the urgent steps have all ended, or cannot start.
    hold: Option<Hold>,
}

/// While a swap that could not be undone has neither side, any other write might take what its holder needs to
/// come back. So the steps that close it go first, with all that they wait for.
struct Hold {
    is_urgent: Vec<bool>,
    running: usize,
    others: Vec<usize>,
}

impl Hold {
    fn of(steps: &[Step], owed: &BTreeSet<ResourceId>) -> Option<Self> {
        let mut is_urgent = vec![false; steps.len()];
        for (index, step) in steps.iter().enumerate().rev() {
            is_urgent[index] |= step.operations.iter().any(|it| owed.contains(it.id()));
            for edge in &step.after {
                is_urgent[edge.step] |= is_urgent[index];
            }
        }
        is_urgent.contains(&true).then_some(Self { is_urgent, running: 0, others: Vec::new() })
    }
}

impl<'a> Queue<'a> {
    /// `owed` are the resources of the swaps that earlier runs have left open.
    pub fn new(steps: &'a [Step], owed: &BTreeSet<ResourceId>) -> Self {
        let (mut followers, mut chain) = (vec![Vec::new(); steps.len()], vec![1; steps.len()]);
        for (index, step) in steps.iter().enumerate().rev() {
            for edge in &step.after {
                followers[edge.step].push(index);
                chain[edge.step] = chain[edge.step].max(chain[index] + 1);
            }
        }
        let unmet = steps.iter().map(|step| step.after.len()).collect();
        let (ready, in_use, waiting) = Default::default();
        let mut queue =
            Self { steps, followers, unmet, chain, ready, in_use, waiting, hold: Hold::of(steps, owed) };
        for (index, step) in steps.iter().enumerate() {
            if step.after.is_empty() {
                queue.offer(index);
            }
        }
        queue
    }

    pub fn offer(&mut self, step: usize) {
        match &mut self.hold {
            _ if self.steps[step].later => {}
            Some(hold) if !hold.is_urgent[step] => hold.others.push(step),
            _ => self.ready.push((self.chain[step], Reverse(step))),
        }
    }

    pub fn take(&mut self) -> Option<usize> {
        let next = self.take_ready();
        let Some(hold) = &mut self.hold else { return next };
        hold.running += usize::from(next.is_some());
        if hold.running > 0 {
            return next;
        }
        let others = std::mem::take(&mut hold.others);
        self.hold = None;
        others.into_iter().for_each(|step| self.offer(step));
        self.take_ready()
    }

    fn take_ready(&mut self) -> Option<usize> {
        while let Some(ranked @ (_, Reverse(index))) = self.ready.pop() {
            let step = &self.steps[index];
            if step.kind == StepKind::Wait {
                self.finish(index, true);
            } else if let Some(taken) = step.exclusive.iter().find(|id| self.in_use.contains(id)) {
                self.waiting.entry(taken).or_default().push(ranked);
                // It may have been woken for another, which must not lie idle.
                self.wake_next(step);
            } else {
                self.in_use.extend(&step.exclusive);
                return Some(index);
            }
        }
        None
    }

    /// Wakes one step for each of `step`'s exclusive resources that is free. To wake all of a network's 1,000
    /// subnets after each write would be quadratic.
    fn wake_next(&mut self, step: &Step) {
        for id in &step.exclusive {
            if !self.in_use.contains(id) {
                self.ready.extend(self.waiting.get_mut(id).and_then(Ranked::pop));
            }
        }
    }

    /// What follows a step that did not succeed never starts.
    pub fn finish(&mut self, step: usize, has_succeeded: bool) {
        if let Some(hold) = &mut self.hold
            && self.steps[step].kind != StepKind::Wait
        {
            hold.running -= 1;
        }
        for id in &self.steps[step].exclusive {
            self.in_use.remove(id);
        }
        self.wake_next(&self.steps[step]);
        if !has_succeeded {
            return;
        }
        for follower in std::mem::take(&mut self.followers[step]) {
            self.unmet[follower] -= 1;
            if self.unmet[follower] == 0 {
                self.offer(follower);
            }
        }
    }
}
