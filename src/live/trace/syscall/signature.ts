/** A system call by the name that a user gives it: its function in the kernel, and its parameters. */

import { InputError } from "../../../util/errors.ts";
import { namesIn } from "../../../util/files.ts";
import { kernelText } from "../../../util/proc.ts";
import type { Tracefs } from "../../machine/tracefs.ts";
import type { ValueType } from "../probe/model.ts";
import { didYouMean, nearNames } from "../probe/near-names.ts";
import type { Signature } from "../why/values.ts";

export interface Syscall extends Signature {
  /** The name in the kernel's source and in its tracepoints. */
  kernelName: string;
}

const KERNEL_NAMES = new Map([
  ...["stat", "fstat", "lstat", "uname"].map((name): [string, string] => [name, `new${name}`]),
  ["umount2", "umount"],
  ["sendfile", "sendfile64"],
]);
const SIGNED = /^(int|long|__s32|(pid|l?off|key|key_serial|clockid|timer|mqd|rwf)_t)$/;
const WIDE = /long|size_t|off_t|u64|aio_context_t|cap_user_/;
/** Other `char *` parameters are buffers, which need not end in a zero, or are still to be filled. */
const TEXT_NAMES = /name$|path|^(_?type|_description|special|specialfile|new_root|put_old)$/;

function typeOf(declared: string, name: string): ValueType {
  const bare = declared.replace(/\bconst\s*|\s*__attribute__\(\(.*\)\)/g, "").trim();
  if (bare === "char *" && TEXT_NAMES.test(name)) return { name: declared, kind: "string", size: 8 };
  if (bare.includes("*")) return { name: declared, kind: "pointer", size: 8 };
  const size = WIDE.test(bare) ? 8 : bare === "umode_t" ? 2 : 4;
  return { name: declared, kind: SIGNED.test(bare) ? "signed" : "unsigned", size };
}

export function findSyscall(tracefs: Tracefs, name: string): Syscall {
  const folder = `${tracefs.path}/events/syscalls`;
  const names = namesIn(folder).flatMap((event) => event.match(/^sys_enter_(.+)/)?.[1] ?? []);
  if (names.length === 0) throw new InputError("this kernel was built without CONFIG_FTRACE_SYSCALLS");
  const kernelName = KERNEL_NAMES.get(name) ?? name;
  if (!names.includes(kernelName))
    throw new InputError(`this kernel has no system call ${name}${didYouMean(nearNames(name, names))}`);
  const format = kernelText(`${folder}/sys_enter_${kernelName}/format`) ?? "";
  const fields = [...format.matchAll(/field:(.+) (\w+);.*size:8;/g)];
  return {
    name,
    kernelName,
    parameters: new Map(fields.map(([, type, field]) => [field, typeOf(type, field)])),
    result: { name: "long", kind: "signed", size: 8 },
  };
}
