/* A small kernel whose system calls go through pointers. It is compiled and read, but never run. */
#define KEPT __attribute__((noipa))

struct file;
struct device;
struct file_operations {
  long (*read)(struct file *);
  int (*flush)(struct file *);
};
struct device_operations {
  int (*start)(struct device *);
  int (*stop)(struct device *);
};
struct file {
  int mode;
  struct file_operations *operations;
  void *private;
};
struct device {
  struct device_operations *operations;
};

volatile int state;

__attribute__((no_instrument_function)) void __fentry__(void) {}
KEPT int count(void) { return state * 3; }
KEPT int below_read(void) { return state ? -5 : 0; }
KEPT int below_flush(void) { return state ? -28 : 0; }
KEPT int below_stop(void) { return state ? -16 : 0; }
KEPT int ignored(void) { return state ? -12 : 0; }

KEPT long disk_read(struct file *file) { return below_read(); }
KEPT int disk_flush(struct file *file) { return below_flush(); }
KEPT int disk_stop(struct device *device) { return below_stop(); }

KEPT long sys_read(struct file *file) {
  ignored();
  state = count();
  long result = file->operations->read(file);
  state = 0;
  return result;
}

/* The table's type is lost, so only the offset and the argument tell what is called. */
KEPT int sys_flush(struct file *file) { return ((struct file_operations *)file->private)->flush(file); }

KEPT void note(struct device *device) { state = 1; }

/* The pointer's type shows only in what it is passed to. */
KEPT int sys_stop(struct file *file, int flags) {
  struct device *device = file->private;
  note(device);
  return device->operations->stop(device);
}

__attribute__((noinline)) _Bool __seccomp_permit_syscall(void) {
  static volatile int filters;
  return filters == 0;
}

void _stext(void) {}
