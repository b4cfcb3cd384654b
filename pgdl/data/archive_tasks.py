"""The tasks in each of the competition's archives, and how many models they have."""

TASKS = {
    "public": {"task1_v4": 96, "task2_v1": 54},
    "phase_one": {"task4": 96, "task5": 64},
    "phase_two": {"task6": 96, "task7": 48, "task8": 64, "task9": 32},
}
