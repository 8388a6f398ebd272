//! Packs the table of opcodes, adding the facts that only an opcode's name tells.

use std::collections::HashMap;

use crate::facts::{Addressing, Engine, IMPLICIT_REGISTERS, OpcodeFacts, Role, Traits};
use crate::{lines, list, number, save, save_names, save_numbers};

pub fn write() {
    let (mut names, mut indices, mut records) = (Vec::new(), Vec::new(), Vec::new());
    let mut operands: Vec<u16> = Vec::new();
    let mut known = HashMap::new();
    let mut columns = Vec::new();
    let unknown = ["- - - - - - - 0", " <unknown>"];
    let tables =
        [include_str!("../tables/opcodes.txt"), include_str!("../tables/other-opcodes.txt")];
    for line in unknown.into_iter().chain(tables.into_iter().flat_map(lines)) {
        if !line.starts_with(' ') {
            columns = line.split(' ').collect();
            continue;
        }
        for name in line.split_whitespace() {
            names.push(name);
            operands.push(number(columns[7]));
            let facts = Row { name, columns: &columns }.facts();
            indices.push(*known.entry(source(&facts)).or_insert_with_key(|record| {
                records.push(record.clone());
                records.len() as u16 - 1
            }));
        }
    }
    save_names("opcodes", &names);
    save_numbers("opcodes.operands", operands);
    save_numbers("opcodes.records", indices);
    save("opcodes.rs", format!("&[{}]", records.join(",\n")));
}

fn source(facts: &OpcodeFacts) -> String {
    let OpcodeFacts { tied, early_clobber, reads, writes, engine, role, dwords, .. } = facts;
    let (traits, addressing, matrix) = (facts.traits.bits(), facts.addressing, facts.matrix);
    format!(
        "OpcodeFacts {{ traits: Traits::from_bits_retain({traits}), tied: {tied}, \
         early_clobber: {early_clobber}, reads: {reads}, writes: {writes}, \
         engine: Engine::{engine:?}, role: Role::{role:?}, dwords: {dwords}, \
         addressing: {addressing:?}, matrix: {matrix:?} }}"
    )
}

/// An opcode with its line of facts. Lists of words below are separated by spaces.
struct Row<'a> {
    name: &'a str,
    columns: &'a [&'a str],
}

impl Row<'_> {
    fn has(&self, properties: &str) -> bool {
        list(self.columns[0]).any(|held| properties.split(' ').any(|wanted| wanted == held))
    }

    fn is(&self, names: &str) -> bool {
        names.split(' ').any(|name| name == self.name)
    }

    fn starts(&self, prefixes: &str) -> bool {
        prefixes.split(' ').any(|prefix| self.name.starts_with(prefix))
    }

    fn contains(&self, parts: &str) -> bool {
        parts.split(' ').any(|part| self.name.contains(part))
    }

    fn numbers(&self, column: usize) -> Vec<u8> {
        list(self.columns[column]).map(number).collect()
    }

    fn facts(&self) -> OpcodeFacts {
        let positions = |column| self.numbers(column).iter().fold(0, |bits, at| bits | 1u32 << at);
        let registers = |column: usize| {
            let index = |name| IMPLICIT_REGISTERS.iter().position(|&known| known == name);
            list(self.columns[column])
                .fold(0, |bits, name| bits | 1 << index(name).expect("a known implicit register"))
        };
        let engine = self.engine();
        OpcodeFacts {
            traits: self.traits(engine),
            tied: positions(3),
            early_clobber: positions(4).try_into().expect("results come first"),
            reads: registers(1),
            writes: registers(2),
            engine,
            role: self.role(),
            dwords: self.dwords(engine).max(1),
            addressing: self.addressing(engine),
            matrix: self.matrix(engine),
        }
    }

    fn engine(&self) -> Engine {
        if self.contains("ACCVGPR") {
            return Engine::Valu;
        }
        let by_property = [
            ("meta", Engine::None),
            ("global", Engine::Global),
            ("scratch", Engine::Scratch),
            ("flat", Engine::Flat),
            ("buffer", Engine::Buffer),
            ("image", Engine::Image),
            ("smem", Engine::Smem),
            ("ds ldsdir", Engine::Ds),
            ("export", Engine::Export),
            ("mai", Engine::Mfma),
            ("wmma", Engine::Wmma),
            ("trans", Engine::Transcendental),
            ("valu", Engine::Valu),
            ("salu", Engine::Salu),
        ];
        by_property
            .into_iter()
            .find(|found| self.has(found.0))
            .map_or(Engine::None, |found| found.1)
    }

    fn is_dma(&self) -> bool {
        self.has("valu") && self.has("buffer flat")
    }

    fn traits(&self, engine: Engine) -> Traits {
        let whole_wave = self.has("wqm ldsdir")
            || self.starts("SI_INIT_EXEC V_SET_INACTIVE SI_DEMOTE V_INTERP")
            || self.contains("WWM WHOLE_WAVE")
            || (self.contains("WQM") && !self.starts("S_WQM"));
        let cross_lane = whole_wave
            || self.has("dpp interp wmma call")
            || engine == Engine::Mfma
            || self.contains("LANE PERMUTE SWIZZLE _dpp _DPP WAVE_REDUCE INLINEASM <unknown>")
            // Only their intrinsics say that these are convergent.
            || self.contains("_LOAD_TR _TR_B CVT_SCALE_PK CLUSTER_LOAD LOAD_MONITOR");
        let plain_load = self.has("load") && !self.has("store atomic");
        let pure = (self.starts("V_ AV_ S_") || self.is("COPY IMPLICIT_DEF"))
            && !cross_lane
            && !self.has("store effects terminator convergent")
            && (!self.has("load") || engine == Engine::Smem)
            && !self.contains("V_CMP MMA MOVREL S_GET S_MEM S_SENDMSG ATOMIC");
        let loads = plain_load && self.has("global smem") && !self.is_dma();
        let repeatable = (self.starts("V_ AV_ S_") || self.is("COPY IMPLICIT_DEF") || loads)
            && !cross_lane
            && !self.has("store effects terminator convergent")
            && (loads || !self.has("load"))
            && !self.contains("V_CMPX V_CMPSX MMA MOVREL CMOV S_GET S_MEM S_SENDMSG ATOMIC")
            && !self.contains("PREFETCH ADDTID BLOCK");
        let sliceable = self.starts("S_LOAD_DWORDX") && self.name.split('_').nth(3) == Some("IMM");
        let mask_input = self.starts("V_CNDMASK_B32_e V_ADDC_U32_e V_SUBB_U32_e V_SUBBREV_U32_e");
        let either_bank = self.starts("AV_MOV_B DS_READ2_B DS_READ2ST64_B")
            || (self.addressing(engine).is_some() && !self.is_dma() && !self.contains("D16 TFE"));
        let boundary = self.has("call terminator generic")
            || self.is("<unknown> PHI FAKE_USE INLINEASM_BR CFI_INSTRUCTION")
            || self.is("EH_LABEL GC_LABEL ANNOTATION_LABEL")
            || self.is("S_SETREG_B32 S_SETREG_IMM32_B32 S_SETPRIO S_SETPRIO_INC_WG")
            || self.is("S_SET_GPR_IDX_ON S_SET_GPR_IDX_OFF S_SET_GPR_IDX_MODE");
        let wish = self.is("SCHED_BARRIER SCHED_GROUP_BARRIER IGLP_OPT");
        // As boundaries these stay put anyway, and loads may pass the guards that they are part of.
        let only_sets_mask = self.contains("_SAVEEXEC_");
        let slow_multiply = self.starts("V_MUL_LO_U32 V_MUL_LO_I32 V_MUL_HI_U32_e V_MUL_HI_I32_e")
            || self.starts("V_MAD_U64_U32 V_MAD_I64_I32 V_MAD_NC_U64 V_MAD_NC_I64 V_MUL_U64");
        let dual = self.is("V_FMAAK_F32 V_FMAMK_F32")
            || self.starts("V_FMAC_F32_e V_MUL_F32_e V_ADD_F32_e V_SUB_F32_e V_SUBREV_F32_e")
            || self.starts("V_MAX_F32_e V_MIN_F32_e V_MOV_B32_e V_DOT2C_F32");
        [
            (Traits::LOADS, self.has("load")),
            (Traits::STORES, self.has("store")),
            (
                Traits::SIDE_EFFECTS,
                (self.has("effects") && !wish && !only_sets_mask) || self.starts("S_WAIT"),
            ),
            (Traits::MAY_TRAP, self.has("trap")),
            (Traits::CALL, self.has("call")),
            (Traits::TERMINATOR, self.has("terminator")),
            (Traits::META, self.has("meta") || self.is("BUNDLE")),
            (Traits::BOUNDARY, boundary),
            (Traits::CROSS_LANE, cross_lane),
            (Traits::PURE, pure),
            (Traits::REPEATABLE, repeatable),
            (Traits::SLICEABLE, sliceable && !self.name.ends_with("_ci")),
            (Traits::MASK_INPUT, mask_input && !cross_lane),
            (Traits::VECTOR_ADDEND, self.name.ends_with("_vgprcd_e64")),
            (Traits::EITHER_BANK_DATA, either_bank),
            (Traits::WHOLE_WAVE, whole_wave),
            (Traits::CLAUSE, plain_load && self.has("buffer flat image smem")),
            (Traits::LDS_DMA, self.is_dma()),
            (Traits::DOUBLE, engine != Engine::Salu && self.contains("_F64")),
            (Traits::QUARTER_RATE, slow_multiply),
            (Traits::DUAL, dual && !cross_lane),
            (Traits::JOINS_WAVES, self.is("S_BARRIER S_BARRIER_WAIT")),
            (Traits::PACKED, self.starts("V_PK_")),
            (Traits::PACKED_FLOAT, self.starts("V_PK_") && self.contains("_F32")),
            (Traits::FLOAT_MATRIX, engine == Engine::Mfma && self.contains("1F32 2F32 4F32 F64")),
            (Traits::PER_DWORD, self.contains("64_PSEUDO 64_IMM_PSEUDO SI_PC_ADD_REL_OFFSET")),
        ]
        .into_iter()
        .filter_map(|(flag, holds)| holds.then_some(flag))
        .collect()
    }

    fn role(&self) -> Role {
        match self.name.trim_end_matches("_soft") {
            "<unknown>" => Role::Unknown,
            "COPY" | "V_ACCVGPR_READ_B32_e64" => Role::Copy,
            "S_CSELECT_B32" | "S_CSELECT_B64" => Role::Select,
            "V_CNDMASK_B32_e64" => Role::ThreadSelect,
            "INLINEASM" | "INLINEASM_BR" => Role::InlineAsm,
            "SCHED_BARRIER" => Role::SchedBarrier,
            "SCHED_GROUP_BARRIER" => Role::SchedGroup,
            "IGLP_OPT" => Role::Iglp,
            "ATOMIC_FENCE" => Role::Fence,
            "S_BARRIER" => Role::Barrier,
            "S_BARRIER_SIGNAL_IMM" | "S_BARRIER_WAIT" | "WAVE_BARRIER" => Role::Rendezvous,
            "S_NOP" => Role::Nop,
            "S_WAITCNT" => Role::WaitCounts,
            "S_WAIT_LOADCNT" | "S_WAIT_SAMPLECNT" | "WAIT_ASYNCMARK" => Role::WaitMemory,
            "S_WAIT_DSCNT" => Role::WaitLocal,
            "S_WAIT_KMCNT" => Role::WaitScalar,
            // These end the head of an `if`, with a mask that was cut from the current one.
            "S_MOV_B32_term" | "S_MOV_B64_term" | "SI_IF" | "SI_LOOP" => Role::Narrows,
            "S_XOR_B32_term" | "S_XOR_B64_term" => Role::NarrowsFirstInput,
            _ if self.has("generic") || self.is("PHI") => Role::Unlowered,
            _ if self.starts("DBG_") => Role::Debug,
            _ if self.starts("S_AND_SAVEEXEC S_ANDN1_SAVEEXEC V_CMPX V_CMPSX") => Role::Narrows,
            _ if self.starts("S_ANDN2_B") => Role::NarrowsFirstInput,
            _ if self.starts("S_AND_B") => Role::NarrowsEitherInput,
            _ if self.starts("S_OR_B S_OR_SAVEEXEC") => Role::Restores,
            _ => Role::Plain,
        }
    }

    /// The position of the data that it loads or stores.
    fn data(&self, engine: Engine) -> u8 {
        let address_first = matches!(engine, Engine::Ds | Engine::Flat | Engine::Global);
        u8::from(address_first && self.has("store"))
    }

    fn dwords(&self, engine: Engine) -> u8 {
        let widths = self.numbers(5);
        if self.is_dma() {
            let sizes = [("DWORDX4 B128", 4), ("DWORDX3", 3), ("B64", 2)];
            sizes.into_iter().find(|size| self.contains(size.0)).map_or(1, |size| size.1)
        } else if engine == Engine::Ds && self.has("store") {
            widths.iter().skip(1).sum()
        } else {
            widths.get(usize::from(self.data(engine))).copied().unwrap_or(1)
        }
    }

    fn addressing(&self, engine: Engine) -> Option<Addressing> {
        let mode = match engine {
            Engine::Ds => 0,
            Engine::Flat | Engine::Global => 1,
            Engine::Scratch => 2,
            Engine::Buffer => {
                let forms = ["_OFFSET", "_OFFEN", "_IDXEN", "_BOTHEN", "_ADDR64"];
                3 + forms.iter().position(|form| self.contains(form))? as u8
            }
            _ => return None,
        };
        let offset = self.numbers(5).len() as u8;
        let plain = self.has("load") != self.has("store")
            && self.contains("_LOAD_ _STORE_ DS_READ_ DS_WRITE_")
            && !self.contains("ADDTID BLOCK FORMAT 2ADDR _TR CLUSTER PARAM DIRECT");
        (plain && (2..=4).contains(&offset)).then(|| Addressing {
            mode,
            data: self.data(engine),
            offset,
        })
    }

    fn matrix(&self, engine: Engine) -> [u8; 4] {
        let latency = self.numbers(6);
        match engine {
            // LLVM's figure for these depends on operands that their names repeat.
            Engine::Mfma if self.contains("F8F6F4") => {
                let passes = if self.contains("32X32") { 8 } else { 4 };
                [passes << u8::from(self.contains("_f8")); 4]
            }
            Engine::Mfma => [latency[0], latency[1], latency[2], latency[3]],
            // A SIMD does 128 16-bit multiply-adds a cycle on gfx11, and twice as many on gfx12.
            Engine::Wmma if self.contains("IU4") => [16, 8, latency[4], 0],
            Engine::Wmma if self.contains("IU8 FP8 BF8") => [32, 8, latency[4], 0],
            Engine::Wmma => [32, 16, latency[4], 0],
            _ => [0; 4],
        }
    }
}
