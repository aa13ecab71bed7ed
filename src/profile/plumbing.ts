/** Functions that only pass control on, known by their names. */
import { withoutArguments } from "../util/cxx-names.ts";

const START_UP =
  /^(_start|_dl_start_user|__libc_start_(call_)?main(_impl)?|libc_start_main_stage2|start_thread|_*(GI_+)?clone3?|thread_start)$/;

const anyOf = (...starts: string[]): RegExp => new RegExp(`^(${starts.join("|")})`);

const PLUMBING = anyOf(
  // Rust's schedulers and executors.
  "(rayon|rayon_core|crossbeam_deque|crossbeam_epoch|futures_executor|futures_task)::",
  "tokio::(runtime|task|loom|coop|park|macros|future|util)::",
  "futures_(util|core)::(future|stream|task)::",
  // Rust's standard library: starting threads, catching panics, calling closures, and driving iterators and futures.
  "std::(rt|panic|thread::(local|scoped|lifecycle|Builder|spawn\\w*)|sys(_common)?::(\\w+::)*(backtrace|Thread>?::new))\\b",
  "std::panicking::(try|catch_unwind)",
  "core::(ops::function|iter|future|pin|panic::unwind_safe)::",
  "__rust_try$",
  // C++: calling function objects, and starting threads.
  "std::(__1::)?(__invoke\\w*|invoke|__apply\\w*|apply|_Function_handler|_Bind\\w*|_Mem_fn\\w*|__thread_(proxy|execute))\\b",
  "std::(__1::)?(function::operator\\(\\)|__function::|thread::_(Invoker|State_impl)|__future_base::)",
  "execute_native_thread_routine$",
  // OpenMP.
  "(GOMP_parallel\\w*|gomp_thread_start|__kmp_(invoke|launch|fork_call)\\w*|__kmpc_fork_call)$",
);
const STANDARD_LIBRARY = anyOf("(core|std|alloc|__gnu_cxx)::");
/** Whoever's type it is, these only lead to its body. */
const CALLING_TRAIT = /^<(&|dyn |alloc::boxed::|\w+ |.*\{closure#\d+\} ).*\bas core::(ops::function|future)::/;
const RUST_TYPE = /^(<|&|mut |dyn )+(\w+ as )?/;

/** The C library's code that calls `main`, or a thread's function. */
export function isStartUp(name: string): boolean {
  return START_UP.test(name);
}

export function isPlumbing(name: string): boolean {
  return PLUMBING.test(pathOf(name)) || CALLING_TRAIT.test(name);
}

export function isStandardLibrary(name: string): boolean {
  return STANDARD_LIBRARY.test(pathOf(name));
}

/** `<&rayon::A as B>::c` starts with its type's path, and `void std::f<T>(T)` is `std::f`. */
function pathOf(name: string): string {
  if (name.startsWith("<")) return name.replace(RUST_TYPE, "");
  if (!name.includes("std::")) return name;
  return withoutArguments(name)
    .replace(/ const$/, "")
    .replace(/^.* (?=std::)/, "");
}
