//! Dependences through memory and barriers.
//!
//! Comparing all pairs of accesses would be quadratic. So each domain has a floor: a store that
//! follows everything earlier in the domain, and that all later accesses which may reach the domain
//! follow. Only accesses since the floor are compared, and it rises before there are many stores.

use super::DependenceKind;
use super::edges::Edges;
use crate::{Access, Domains, Fence, Function, Inst, InstFlags, Node, Writers};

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

/// The loads of one domain that are on their way past fences.
#[derive(Debug, Default)]
struct Crossing {
    /// The last fence that orders the domain.
    fence: Option<Node>,
    since_fence: Vec<Node>,
}

#[derive(Debug, Default)]
pub(super) struct Memory {
    /// Whether loads may pass fences.
    pub(super) loads_cross: bool,
    barrier: Option<Node>,
    since_barrier: Vec<Node>,
    /// The last barrier that no load passes.
    wall: Option<Node>,
    immutable_since_wall: Vec<Node>,
    crossing: Vec<Crossing>,
    domains: Vec<Domain>,
    /// The domains that were reached since the last wall.
    active: u64,
    /// The domains that fences ordered since then.
    fenced: u64,
}

impl Memory {
    pub(super) fn start(&mut self) {
        (self.barrier, self.wall) = (None, None);
        self.since_barrier.clear();
        self.immutable_since_wall.clear();
        for index in members(self.active | std::mem::take(&mut self.fenced)) {
            self.domains[index].reset(None);
            self.crossing[index].fence = None;
            self.crossing[index].since_fence.clear();
        }
        self.active = 0;
    }

    #[inline]
    pub(super) fn visit(&mut self, function: &Function, inst: Inst, edges: &mut Edges<'_>) {
        let access = function.access(inst);
        if access.is_none() && !function.is(inst, InstFlags::BARRIER | InstFlags::MAY_TRAP) {
            return;
        }
        let rules = &function.machine().domains;
        if self.domains.len() < rules.overlaps.len() {
            self.domains.resize_with(rules.overlaps.len(), Domain::default);
            self.crossing.resize_with(rules.overlaps.len(), Crossing::default);
        }
        if let Some(load) = access.filter(|access| self.loads_cross && !access.stores)
            && !function.is(inst, InstFlags::BARRIER | InstFlags::MAY_TRAP)
        {
            return self.crossing_load(rules, load, edges);
        }
        follow(self.barrier, edges);
        if function.is(inst, InstFlags::BARRIER) {
            follow(self.since_barrier.drain(..), edges);
            match function.fence(inst).filter(|_| self.loads_cross) {
                Some(fence) => self.fence(fence, edges),
                None => self.wall(edges),
            }
            self.barrier = Some(edges.node());
            return;
        }
        self.since_barrier.push(edges.node());
        if let Some(access) = access {
            self.access(rules, access, edges);
        }
    }

    fn wall(&mut self, edges: &mut Edges<'_>) {
        follow(self.immutable_since_wall.drain(..), edges);
        for index in members(self.active) {
            follow(self.crossing[index].since_fence.drain(..), edges);
        }
        self.start();
        self.wall = Some(edges.node());
    }

    fn fence(&mut self, fence: Fence, edges: &mut Edges<'_>) {
        let node = edges.node();
        let count = self.domains.len();
        for index in members(fence.domains).take_while(|&index| index < count) {
            self.fenced |= 1 << index;
            self.crossing[index].fence = Some(node);
            follow(self.crossing[index].since_fence.drain(..), edges);
            // The fence stands for the stores before it, which a load that rises must not pass.
            let domain = &mut self.domains[index];
            domain.reset(if domain.stores.is_empty() { domain.floor } else { Some(node) });
        }
    }

    fn crossing_load(&mut self, rules: &Domains, load: &Access, edges: &mut Edges<'_>) {
        let crossing = &mut self.crossing[load.domain as usize];
        follow(crossing.fence.filter(|_| load.writers == Writers::Any).or(self.wall), edges);
        if load.is_immutable() {
            self.immutable_since_wall.push(edges.node());
        } else {
            crossing.since_fence.push(edges.node());
            self.access(rules, load, edges);
        }
    }

    fn access(&mut self, rules: &Domains, access: &Access, edges: &mut Edges<'_>) {
        let home = access.domain as usize;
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

fn follow(earlier: impl IntoIterator<Item = Node>, edges: &mut Edges<'_>) {
    earlier.into_iter().for_each(|node| edges.add(node, DependenceKind::Barrier));
}

fn members(set: u64) -> impl Iterator<Item = usize> {
    crate::Lanes(set).bits().map(|bit| bit as usize)
}
