export { type ErrorCode, RushlightError } from "./errors.js";
export { type Progress, type Source } from "./download.js";
export { load, type LoadOptions } from "./load.js";
export { type Inputs, Model, type RunOptions } from "./model.js";
export { type Dim, type DType, type Input, type InputInfo, type MethodInfo } from "./tensor.js";
export { type Elements, type Tensor } from "./tensor.js";
