//! An explanation for scripts.

use serde_json::{Value, json};
use wavesched::analysis::{Allowance, Peak, PeakValue, Registers, Remedy};
use wavesched::scheduler::Figures;

use super::{Explanation, advice, groups, verdict};
use crate::commands::schedule::figures_json;
use crate::names;

impl Explanation<'_> {
    pub(super) fn to_json(&self) -> Value {
        let remedy = |each: &Remedy| json!({"change": advice::action(each.change), "after": figures_json(&each.figures)});
        json!({
            "name": self.parsed.name(),
            "demangled": names::readable(self.parsed.name()),
            "gpu": self.parsed.gpu().name(),
            "before": self.order_json(&self.outcome.before),
            "after": self.order_json(&self.outcome.after),
            "transforms": self.outcome.transforms.iter().map(|(name, count)| (&**name, *count)).collect::<Value>(),
            "remedies": self.remedies.iter().map(remedy).collect::<Value>(),
            "vgpr_budget": self.limits.budget().0,
            "peak": self.peak.as_ref().map(|peak| self.peak_json(peak)),
        })
    }

    fn order_json(&self, figures: &Figures) -> Value {
        let allowance = |each: &Allowance| json!({"resource": each.limiter.to_string(), "taken": each.taken, "waves": each.waves});
        let need = |each: &Allowance| {
            let most = self.limits.most_for(each.limiter, self.limits.next_waves(figures.waves));
            json!({"resource": each.limiter.to_string(), "taken": each.taken, "at_most": most})
        };
        let mut order = figures_json(figures);
        order["limits"] = self.limits.allowances(figures).iter().map(allowance).collect();
        let has_next = figures.waves < self.limits.hardware_waves();
        let needs =
            || verdict::obstacles(&self.limits, figures).iter().map(need).collect::<Value>();
        order["next_wave"] = has_next.then(needs).into();
        order
    }

    fn peak_json(&self, peak: &Peak) -> Value {
        let listing = self.listing();
        let value = |value: &PeakValue| {
            json!({
                "register": listing.value(value),
                "lanes": value.lanes.to_string(),
                "live": value.dwords,
                "line": listing.line(value.definer),
                "hold": groups::hold_name(value.hold),
            })
        };
        let groups = groups::of(listing, peak).into_iter().map(|group| {
            json!({
                "opcode": group.opcode,
                "source": group.source,
                "bank": group.bank,
                "live": group.registers(None),
                "values": group.values.iter().map(value).collect::<Value>(),
            })
        });

        json!({
            "order": if self.scheduled { "after" } else { "before" },
            "registers": if self.registers == Registers::Scalar { "SGPRs" } else { "VGPRs" },
            "region": peak.region,
            "line": listing.line(peak.inst),
            "text": listing.text(peak.inst),
            "source": listing.source(peak.inst).map(|place| place.to_string()),
            "live": peak.live,
            "occupied": peak.occupied,
            "through": peak.through,
            "least": peak.least,
            "live_in_other_order": self.other_peak,
            "groups": groups.collect::<Value>(),
        })
    }
}
