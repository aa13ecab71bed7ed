/** Ways to gain what is missing, for where this process runs. Each list starts with the one that grants least. */

import { distributionOf } from "../../binary/locate/distribution.ts";
import type { Cure } from "../../profile/diagnosis.ts";
import { atLeast, type HostFacts } from "../machine/machine.ts";

export function sysctl(host: HostFacts, purpose: string, name: string, value: number): Cure {
  const place = { host: "", docker: "on the host, ", podman: "on the host, ", kubernetes: "on the node, " };
  return { text: `${place[host.platform]}${purpose}`, command: `sudo sysctl kernel.${name}=${value}` };
}

/** Before Linux 5.8 there is no CAP_PERFMON. */
export function perfCapability(host: HostFacts): string {
  return atLeast(host.kernelRelease, 5, 8) ? "PERFMON" : "SYS_ADMIN";
}

export function grant(host: HostFacts, capability: string): Cure {
  if (host.platform === "host") {
    // setcap replaces the whole set, so each cure names the capability that perf needs most too.
    const names = [...new Set([perfCapability(host), capability])].map((name) => `cap_${name.toLowerCase()}`);
    return {
      text: `give CAP_${capability} to the perf executable alone (to the file itself, if perf is a wrapper script)`,
      command: `sudo setcap ${names.join(",")}+ep "$(realpath "$(command -v perf)")"`,
    };
  }
  // A container's added capabilities reach only its root user.
  const asRoot = host.root ? "" : ", and record as its root user";
  if (host.platform === "kubernetes") {
    return {
      text: `add CAP_${capability} to the container's spec${asRoot}`,
      command: `securityContext: {capabilities: {add: ["${capability}"]}}`,
    };
  }
  return {
    text: `start the container with CAP_${capability}${asRoot}`,
    command: `${host.platform} run --cap-add ${capability} ...`,
  };
}

/** It is stackproof that reads them, so a capability on perf's executable would not do. */
export function showKernelSymbols(host: HostFacts): Cure[] {
  if (host.userNamespace) return [leaveUserNamespace(host)];
  if (host.platform !== "host") return [grant(host, "SYSLOG")];
  return [
    {
      text: "have root copy them, and read recordings with --kallsyms kallsyms.txt",
      command: "sudo cat /proc/kallsyms > kallsyms.txt",
    },
    {
      text: "or show them to every user",
      command: `sudo sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=${Math.min(host.paranoid ?? 1, 1)}`,
    },
  ];
}

export function seccompCures(host: HostFacts): Cure[] {
  const ownProfile = "allow perf_event_open in a copy of the seccomp profile, which is enough to sample user space";
  const capability = grant(host, perfCapability(host));
  switch (host.platform) {
    case "host":
      return [
        {
          text: "allow perf_event_open in the sandbox that started this process; for a systemd service",
          command: "SystemCallFilter=perf_event_open",
        },
      ];
    case "kubernetes":
      return [
        {
          text: ownProfile,
          command: "securityContext: {seccompProfile: {type: Localhost, localhostProfile: perf.json}}",
        },
        { ...capability, text: `${capability.text}; containerd's default profile then allows the call` },
      ];
    case "docker":
      return [
        { text: ownProfile, command: "docker run --security-opt seccomp=perf.json ..." },
        { ...capability, text: `${capability.text}; from Docker 23 the default profile then allows the call` },
      ];
    case "podman":
      return [
        {
          text: `${ownProfile} (the default is /usr/share/containers/seccomp.json)`,
          command: "podman run --security-opt seccomp=perf.json ...",
        },
      ];
  }
}

export function leaveUserNamespace(host: HostFacts): Cure {
  const capability = perfCapability(host);
  switch (host.platform) {
    case "host":
      return { text: "record from outside the namespace", command: "sudo stackproof record -p PID" };
    case "kubernetes":
      return { text: `run the pod in the node's user namespace, with CAP_${capability}`, command: "hostUsers: true" };
    case "docker":
      return {
        text: "use the host's user namespace (a rootless daemon cannot)",
        command: `docker run --userns=host --cap-add ${capability} ...`,
      };
    case "podman":
      return { text: "run the container as real root", command: `sudo podman run --cap-add ${capability} ...` };
  }
}

export function installPerf(): Cure {
  return { text: "install your distribution's perf", command: distributionOf()?.installPerf };
}
