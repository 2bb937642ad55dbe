package source

// workers runs tasks on goroutines that it reuses, since growing a new one's stack is a twentieth of a small file's cost.
type workers struct {
	reports chan<- report
	tasks   chan func() report // nil while there are no goroutines
}

// run starts a task at once, and sends its report when it ends.
func (w *workers) run(task func() report) {
	if w.tasks == nil {
		w.tasks = make(chan func() report)
	}
	select {
	case w.tasks <- task:
	default:
		go work(task, w.tasks, w.reports)
	}
}

func work(first func() report, later <-chan func() report, reports chan<- report) {
	reports <- first()
	for task := range later {
		reports <- task()
	}
}

// release ends each goroutine once it has no task.
func (w *workers) release() {
	if w.tasks != nil {
		close(w.tasks)
		w.tasks = nil
	}
}
