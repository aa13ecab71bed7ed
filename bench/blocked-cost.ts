import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { bareEnvironment, folderFromArguments, grouped, markdownTable, run, STACKPROOF } from "./tools.ts";

const USAGE = `Usage: npm run bench:blocked-cost -- FOLDER [ROUNDS]

Measures the throughput of Redis with one client: alone, under record, and under record --blocked.
Both run at a real-time priority, on one CPU and then on two, so that where the scheduler puts them does not decide.
Needs redis-server, redis-benchmark, two CPUs and root.`;
const PORT = "16379";
const REQUESTS = "60000";
const onCpu = (cpu: number): string[] => ["taskset", "-c", `${cpu}`, "chrt", "--fifo", "1"];
const CLIENT_CPUS = { "one CPU": 1, "two CPUs": 0 };
const MODES: Record<string, string[] | undefined> = { alone: undefined, record: [], "record --blocked": ["--blocked"] };

const { folder, chosen } = folderFromArguments(USAGE);
const [rounds = "7"] = chosen;
const options = { cwd: folder, env: bareEnvironment(folder) };
const median = (values: number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1];

/** With -p the command is not recorded, and only says for how long. */
function requestsPerSecond(server: number, cpu: number, flags: string[] | undefined): number {
  const recorder = flags ? [...STACKPROOF, "record", ...flags, "--stderr", "-p", `${server}`, "--"] : [];
  const client = ["redis-benchmark", "-h", "127.0.0.1", "-p", PORT, "-c", "1", "-n", REQUESTS, "-t", "get", "--csv"];
  return Number(/"GET","([\d.]+)"/.exec(run([...recorder, ...onCpu(cpu), ...client], options))?.[1]);
}

const [wrapper, ...words] = [...onCpu(1), "redis-server", "--bind", "127.0.0.1", "--port", PORT, "--save", ""];
const server = spawn(wrapper, words, { ...options, stdio: "ignore" });
try {
  await once(server, "spawn");
  await sleep(500);
  const rows = Object.entries(CLIENT_CPUS).flatMap(([placing, cpu]) => {
    // The modes take turns, so that the machine's drift falls on all alike.
    const rates = Array.from({ length: Number(rounds) }, () =>
      Object.values(MODES).map((flags) => requestsPerSecond(server.pid as number, cpu, flags)),
    );
    return Object.keys(MODES).map((mode, at) => {
      const kept = rates.map((round) => (100 * round[at]) / round[0]);
      const [least, usual, most] = [Math.min(...kept), median(kept), Math.max(...kept)].map(Math.round);
      return [
        `${placing}, ${mode}`,
        grouped(median(rates.map((round) => round[at]))),
        `${usual}%`,
        `${least}–${most}%`,
      ];
    });
  });
  console.log(markdownTable([["Redis", "Requests a second", "Kept, median", "Range"], ...rows]));
} finally {
  server.kill();
}
