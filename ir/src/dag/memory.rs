//! Dependences through memory and barriers.
//!
//! Comparing all pairs of accesses would be quadratic. So each domain has a floor: a store that
//! follows everything earlier in the domain, and that all later accesses which may reach the domain
//! follow. Only accesses since the floor are compared, and it rises before there are many stores.

use super::DependenceKind;
use super::edges::Edges;
use crate::{Access, Domains, Function, Inst, InstFlags, Node};

/// The most stores of one domain that are free to pass each other.
const STORE_WINDOW: usize = 32;

#[derive(Debug, Default)]
struct Domain {
    floor: Option<Node>,
    loads: Vec<(Node, Access)>,
    stores: Vec<(Node, Access)>,
    /// Stores of any domain that were compared with `loads` since it was last empty.
    comparisons: usize,
}

#[derive(Debug, Default)]
pub(super) struct Memory {
    barrier: Option<Node>,
    since_barrier: Vec<Node>,
    domains: Vec<Domain>,
    /// The domains that were reached since the last barrier.
    active: u64,
}

impl Memory {
    pub(super) fn start(&mut self) {
        self.barrier = None;
        self.since_barrier.clear();
        for index in members(std::mem::take(&mut self.active)) {
            self.domains[index].reset(None);
        }
    }

    #[inline]
    pub(super) fn visit(&mut self, function: &Function, inst: Inst, edges: &mut Edges<'_>) {
        let access = function.access(inst);
        if access.is_none() && !function.is(inst, InstFlags::BARRIER | InstFlags::MAY_TRAP) {
            return;
        }
        self.barrier.into_iter().for_each(|barrier| edges.add(barrier, DependenceKind::Barrier));
        if function.is(inst, InstFlags::BARRIER) {
            self.since_barrier
                .iter()
                .for_each(|&earlier| edges.add(earlier, DependenceKind::Barrier));
            self.start();
            self.barrier = Some(edges.node());
            return;
        }
        self.since_barrier.push(edges.node());
        if let Some(access) = access {
            self.access(&function.machine().domains, access, edges);
        }
    }

    fn access(&mut self, rules: &Domains, access: &Access, edges: &mut Edges<'_>) {
        let home = access.domain as usize;
        if home >= self.domains.len() {
            self.domains.resize_with(home + 1, Domain::default);
        }
        self.active |= 1 << home;
        for index in members(rules.overlaps[home] & self.active | 1 << home) {
            self.domains[index].compare(rules, access, index == home, edges);
        }
    }
}

impl Domain {
    fn reset(&mut self, floor: Option<Node>) {
        (self.floor, self.comparisons) = (floor, 0);
        self.loads.clear();
        self.stores.clear();
    }

    fn compare(&mut self, rules: &Domains, access: &Access, is_home: bool, edges: &mut Edges<'_>) {
        let node = edges.node();
        self.floor.into_iter().for_each(|floor| edges.add(floor, DependenceKind::Memory));
        let pending = self.stores.len() + self.loads.len();
        self.comparisons += usize::from(access.stores && pending > 0);
        let crowded = access.stores && self.comparisons >= STORE_WINDOW;
        let loads = if access.stores { &self.loads[..] } else { &[] };
        let mut conflicts = 0;
        for (earlier, other) in self.stores.iter().chain(loads) {
            if crowded || rules.conflict(other, access) {
                edges.add(*earlier, DependenceKind::Memory);
                conflicts += 1;
            }
        }
        // A store that follows everything anyway becomes the floor at little loss of freedom.
        if crowded
            || (is_home && access.stores && conflicts == pending && pending >= STORE_WINDOW / 8)
        {
            self.reset(Some(node));
        } else if is_home {
            if access.stores { &mut self.stores } else { &mut self.loads }.push((node, *access));
        }
    }
}

fn members(set: u64) -> impl Iterator<Item = usize> {
    crate::Lanes(set).bits().map(|bit| bit as usize)
}
