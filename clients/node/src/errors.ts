export type ErrorCode = "INVALID" | "CODEC" | "UNAVAILABLE" | "MAINTENANCE" | "CLOSED";

/** An error of lockstep's own. That of a loader or a commit reaches the caller unchanged. */
export class LockstepError extends Error {
  override readonly name = "LockstepError";
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, cause?: unknown) {
    super(message, cause === undefined ? undefined : { cause });
    this.code = code;
  }
}

export function invalid(message: string): LockstepError {
  return new LockstepError("INVALID", message);
}
