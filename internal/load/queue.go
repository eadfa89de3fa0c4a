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
	clear(q.items[q.first:][:1])
	q.first = (q.first + 1) & (len(q.items) - 1)
	q.size--
	return item
}

func (q *queue[T]) popLast() T {
	q.size--
	return q.items[(q.first+q.size)&(len(q.items)-1)]
}

// userList holds the users in flight, oldest first. All have the same timeout,
// so that is also the order in which they run out of time.
type userList struct {
	first, last *user
}

func (l *userList) push(u *user) {
	u.previous, u.next = l.last, nil
	if l.last == nil {
		l.first = u
	} else {
		l.last.next = u
	}
	l.last = u
}

func (l *userList) remove(u *user) {
	if u.previous == nil {
		l.first = u.next
	} else {
		u.previous.next = u.next
	}
	if u.next == nil {
		l.last = u.previous
	} else {
		u.next.previous = u.previous
	}
}
