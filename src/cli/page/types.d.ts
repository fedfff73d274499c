// What the page is given: `inspect --json`, and a little more. docs/cli.md has the meanings.

interface Step {
  kernel: string;
  backend: string;
  source: string;
  line: string;
  result: string;
  after: number[];
  weight_bytes: number;
  live_bytes: number;
  reason?: string;
  /** These two come from the profile. */
  ms?: number;
  share?: number;
}

interface Method {
  name: string;
  arena_bytes: number;
  inputs: { name: string; dtype: string; dims: { min: number; max: number | null }[] }[];
  outputs: { dtype: string; shape: string }[];
  steps: Step[];
}

interface QuantizedLayer {
  method: string;
  module: string;
  scheme: string;
  snr: number | null;
  note: string;
}

interface ModelReport {
  file: string;
  file_bytes: number;
  weight_bytes: number;
  state_bytes: number;
  npu: string | null;
  methods: Method[];
  profiled_method?: string;
  profile?: { steps: Step[] };
  quantization?: {
    outputs: { method: string; index: number; snr: number }[];
    layers: QuantizedLayer[];
  };
}

/** A table's row, and the step that a click on it selects. */
interface Row {
  cells: string[];
  step?: number;
}
