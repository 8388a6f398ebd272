//! The GPUs that kernels are generated for.

/// The family of matrix instructions that a GPU has.
#[derive(Clone, Copy)]
pub enum Matrix {
    None,
    Mfma,
    Wmma11,
    Wmma12,
    Wmma1250,
}

/// What the generator must know to write IR that a GPU supports.
pub struct Gpu {
    pub name: &'static str,
    pub generation: u32,
    pub max_waves: u32,
    pub matrix: Matrix,
}

impl Gpu {
    pub fn has_both_wave_sizes(&self) -> bool {
        self.generation >= 10 && self.name != "gfx1250"
    }
}

const fn gpu(name: &'static str, generation: u32, max_waves: u32, matrix: Matrix) -> Gpu {
    Gpu { name, generation, max_waves, matrix }
}

pub static GPUS: [Gpu; 16] = [
    gpu("gfx600", 6, 10, Matrix::None),
    gpu("gfx700", 7, 10, Matrix::None),
    gpu("gfx803", 8, 10, Matrix::None),
    gpu("gfx900", 9, 10, Matrix::None),
    gpu("gfx906", 9, 10, Matrix::None),
    gpu("gfx908", 9, 10, Matrix::Mfma),
    gpu("gfx90a", 9, 8, Matrix::Mfma),
    gpu("gfx942", 9, 8, Matrix::Mfma),
    gpu("gfx950", 9, 8, Matrix::Mfma),
    gpu("gfx1010", 10, 20, Matrix::None),
    gpu("gfx1030", 10, 16, Matrix::None),
    gpu("gfx1100", 11, 16, Matrix::Wmma11),
    gpu("gfx1150", 11, 16, Matrix::Wmma11),
    gpu("gfx1200", 12, 16, Matrix::Wmma12),
    gpu("gfx1201", 12, 16, Matrix::Wmma12),
    gpu("gfx1250", 12, 16, Matrix::Wmma1250),
];
