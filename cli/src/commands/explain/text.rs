//! An explanation for people.

use std::io::{self, Write};

use wavesched::analysis::{Allowance, Hold, Peak, Registers};
use wavesched::ir::Limiter;
use wavesched::scheduler::Outcome;

use super::{Explanation, advice, groups, moves, verdict};
use crate::table::Align::{Left, Right};
use crate::table::{Table, brief, printable};

const GROUPS_SHOWN: usize = 16;
const NAMES_SHOWN: usize = 3;
const HOLDS: [Hold; 3] = [Hold::Through, Hold::Dependences, Hold::Order];

impl Explanation<'_> {
    pub(super) fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        for (label, figures) in
            [("As written:", &self.outcome.before), ("Scheduled:", &self.outcome.after)]
        {
            let sentences = verdict::sentences(&self.limits, figures).join("\n             ");
            writeln!(out, "{label:12} {sentences}")?;
        }
        let Outcome { before, after, .. } = self.outcome;
        if after.waves < before.waves {
            let speed = before.cycles / after.cycles;
            writeln!(
                out,
                "{:12} Waves were given up for {speed:.2} times the modelled speed; see --objective.",
                ""
            )?;
        }
        self.outcome
            .obstacle
            .iter()
            .try_for_each(|obstacle| writeln!(out, "{:12} {obstacle}.", ""))?;
        for (index, sentence) in moves::sentences(self.outcome).enumerate() {
            writeln!(out, "{:12} {sentence}", if index == 0 { "Moves:" } else { "" })?;
        }
        for remedy in &self.remedies {
            writeln!(out, "{:12} {}", "To do more:", advice::action(remedy.change))?;
            writeln!(out, "{:12} {}", "", advice::gain(&remedy.figures, after))?;
        }
        writeln!(out, "\n{}", self.allowances())?;
        let Some(peak) = &self.peak else { return Ok(()) };
        self.print_peak(peak, out)?;
        if peak.values.is_empty() { Ok(()) } else { writeln!(out, "{}", self.values(peak)) }
    }

    fn allowances(&self) -> Table {
        let columns = ["as written", "waves", "scheduled", "waves"].map(|name| (name, Right));
        let mut table = Table::new([("", Left)].into_iter().chain(columns));
        let (before, after) = (&self.outcome.before, &self.outcome.after);
        let cells = |each: &Allowance| {
            [each.taken.map(|taken| taken.to_string()).unwrap_or_default(), each.waves.to_string()]
        };
        for (old, new) in self.limits.allowances(before).iter().zip(self.limits.allowances(after)) {
            let label = match old.limiter {
                Limiter::VectorRegisters if before.agprs + after.agprs > 0 => {
                    "  VGPRs and AGPRs".into()
                }
                Limiter::LocalMemory => "  LDS bytes".into(),
                limiter => format!("  {limiter}"),
            };
            table.row([label].into_iter().chain(cells(old)).chain(cells(&new)));
        }
        table
    }

    fn print_peak(&self, peak: &Peak, out: &mut dyn Write) -> io::Result<()> {
        let &Peak { region, live, occupied, least, .. } = peak;
        let (parsed, summary) = (self.parsed, &self.survey.regions()[region]);
        let (listing, machine) = (self.listing(), parsed.function().machine());
        let (unit, file) = match self.registers {
            Registers::Vector => ("VGPR", &machine.vector),
            Registers::Scalar => ("SGPR", &machine.scalar),
        };
        let (order, other, figures) = match self.scheduled {
            false => ("as written", "Once scheduled", self.outcome.before),
            true => ("once scheduled", "As written", self.outcome.after),
        };
        let (block, depth) = (parsed.block_label(summary.region.block), summary.loop_depth);
        let source =
            listing.source(peak.inst).map(|place| format!(" ({place})")).unwrap_or_default();
        let count = verdict::counted(live, unit);
        let line =
            listing.line(peak.inst).map(|line| format!(", at line {line}")).unwrap_or_default();
        let place = format!("region {region} ({block}, loop depth {depth}){line}{source}");
        writeln!(out, "The peak {order} is {count} in {}:", printable(&place))?;
        writeln!(out, "  {}\n", printable(&brief(listing.text(peak.inst))))?;
        for hold in HOLDS {
            let values = peak.values.iter().filter(|value| value.hold == hold);
            let count: u32 = values.map(|value| value.dwords).sum();
            let meaning = match hold {
                Hold::Through => "live from the top of the region to the bottom",
                Hold::Dependences => "live at this instruction in every order",
                Hold::Order => "could be written later or read earlier",
            };
            writeln!(out, "  {count:4}  {}: {meaning}", groups::hold_name(hold))?;
        }
        if live > occupied {
            writeln!(
                out,
                "  {:4}  are only in LLVM's count, which has inputs of this instruction beside its result",
                live - occupied
            )?;
        }
        match occupied.saturating_sub(least) {
            0 => {
                writeln!(out, "  No order goes below {least}: reordering can only move the peak.")?
            }
            rest => {
                writeln!(out, "  No order goes below {least}, so reordering saves at most {rest}.")?
            }
        }
        let next = self.limits.next_waves(figures.waves);
        let spilled = match self.registers {
            Registers::Vector => figures.spilled_vgprs,
            Registers::Scalar => figures.spilled_sgprs,
        };
        if spilled == 0 && occupied > file.budget {
            writeln!(
                out,
                "  It may use {}, but the allocator is forecast to make room without spills.",
                file.budget
            )?;
        }
        if spilled > 0 && least > file.budget {
            writeln!(out, "  Reordering alone cannot end the spills.")?;
        } else if next <= machine.waves.ceiling && least + file.overhead > file.step_at(next) {
            writeln!(out, "  Reordering alone cannot reach {next} waves.")?;
        }
        writeln!(out, "  {other}, the peak is {}.\n", self.other_peak)
    }

    fn values(&self, peak: &Peak) -> Table {
        let groups = groups::of(self.listing(), peak);
        let has_source = groups.iter().any(|group| group.source.is_some());
        let columns =
            [("  defined by", Left)].into_iter().chain(has_source.then_some(("source", Left)));
        let columns = columns
            .chain([("live", Right)])
            .chain(HOLDS.map(|hold| (groups::hold_name(hold), Right)));
        let mut table = Table::new(columns.chain([("registers", Left)]));
        let mut row =
            |label: String, source: Option<&str>, members: &[groups::Group<'_>], names: String| {
                let counts = [None].into_iter().chain(HOLDS.map(Some)).map(|hold| {
                    match members.iter().map(|group| group.registers(hold)).sum::<u32>() {
                        0 => "-".to_owned(),
                        count => count.to_string(),
                    }
                });
                let source = has_source.then(|| source.unwrap_or_default().to_owned());
                table.row([label].into_iter().chain(source).chain(counts).chain([names]));
            };
        let (shown, rest) = groups.split_at(groups.len().min(GROUPS_SHOWN));
        for group in shown {
            let mut names: Vec<&str> =
                group.values.iter().map(|value| self.listing().register(value.reg)).collect();
            names.dedup();
            let more = names.len().saturating_sub(NAMES_SHOWN);
            let more = if more > 0 { format!(" and {more} more") } else { String::new() };
            names.truncate(NAMES_SHOWN);
            let bank = if group.bank == "AGPRs" { " (AGPRs)" } else { "" };
            let label = format!("  {}{bank}", group.opcode);
            row(
                label,
                group.source.as_deref(),
                std::slice::from_ref(group),
                names.join(" ") + &more,
            );
        }
        if !rest.is_empty() {
            row(format!("  {} more", rest.len()), None, rest, "--json lists all".to_owned());
        }
        table
    }
}
