package load

// queue is a first-in, first-out ring that allocates only to grow.
type queue[T any] struct {
	items       []T
	first, size int
}

func (q *queue[T]) push(item T) {
	if q.size == len(q.items) {
		grown := make([]T, max(16, 2*q.size))
		n := copy(grown, q.items[q.first:])
		copy(grown[n:], q.items[:q.first])
		q.items, q.first = grown, 0
	}
	q.items[(q.first+q.size)&(len(q.items)-1)] = item
	q.size++
}

func (q *queue[T]) front() T { return q.items[q.first] }

func (q *queue[T]) pop() T {
	item := q.front()
	q.first = (q.first + 1) & (len(q.items) - 1)
	q.size--
	return item
}

// slotList holds the slots in flight, oldest first. All have the same timeout,
// so that is also the order in which they run out of time.
type slotList struct {
	first, last *slot
}

func (l *slotList) push(s *slot) {
	s.previous, s.next = l.last, nil
	if l.last == nil {
		l.first = s
	} else {
		l.last.next = s
	}
	l.last = s
}

func (l *slotList) remove(s *slot) {
	if s.previous == nil {
		l.first = s.next
	} else {
		s.previous.next = s.next
	}
	if s.next == nil {
		l.last = s.previous
	} else {
		s.next.previous = s.previous
	}
}
